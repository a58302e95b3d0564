pub enum Ending {
    Quit,
    Demo,
    Resume(Box<everywhere::resume::Plan>),
}
pub fn browse(
    _: everywhere::history::History,
    _: &str,
    _: everywhere::search::Filter,
    _: bool,
) -> anyhow::Result<Ending> {
    Ok(Ending::Quit)
}
pub fn fit(t: &str, _: usize) -> String {
    t.into()
}
