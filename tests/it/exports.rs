use pulldown_cmark::{Event, Parser, Tag};
use serde_json::json;

use crate::fixtures::Claude;
use crate::home::Home;

const HOSTILE: &str = "</pre></details><script>alert(1)</script> <img src=x onerror=alert(2)> [a](javascript:alert(3)) ![b](http://x/y.png)\n\n````\n# Forged";

fn export(format: &str) -> String {
    let home = Home::new();
    let session = Claude::new("a")
        .within(HOSTILE)
        .prompt(HOSTILE)
        .call(HOSTILE, json!({"field": HOSTILE}), HOSTILE)
        .reply(HOSTILE);
    let session =
        session.prompt("```\nnever closed").reply("**Bold** and `code`\n\n# Heading\n\n```rust\nfn main() {}\n```");
    session
        .call("Edit", json!({"file_path": "a.rs", "old_string": "old", "new_string": "new"}), "ok")
        .titled(HOSTILE)
        .write(&home);
    home.text(&["session", "show", "a", "--format", format])
}

#[test]
fn in_html_transcript_text_is_only_text() {
    let page = export("html");
    let ours = "!DOCTYPE html head meta title style body h1 dl dt dd section header time p br pre code span details summary b strong";
    for tag in page.split('<').skip(1) {
        let name = tag.trim_start_matches('/').split([' ', '>']).next().unwrap();
        assert!(ours.split(' ').any(|known| known == name), "<{tag}");
    }
    for expected in
        ["&lt;script&gt;alert(1)", "<strong>Bold</strong>", "<span class=\"Keyword\">fn</span>", "default-src 'none'"]
    {
        assert!(page.contains(expected), "{expected}");
    }
}

#[test]
fn in_markdown_no_message_leaves_its_place() {
    let document = export("markdown");
    let mut depth = 0;
    let mut headings = 0;
    for event in Parser::new(&document) {
        match event {
            Event::Html(_) | Event::InlineHtml(_) | Event::Start(Tag::Link { .. } | Tag::Image { .. }) => {
                panic!("{event:?}")
            }
            Event::Start(tag) => {
                if depth == 0 && matches!(tag, Tag::Heading { .. }) {
                    headings += 1;
                }
                depth += 1;
            }
            Event::End(_) => depth -= 1,
            _ => {}
        }
    }
    assert_eq!(headings, 5, "the title and four speakers");
    assert!(document.contains("> **Bold** and `code`") && document.contains("-old\n+new"));
}

#[test]
fn show_prints_the_turns_for_a_pager() {
    let home = Home::new();
    Claude::new("a").prompt("Count").bash("seq 9", "1\n2\n3\n4\n5\n6\n7\n8\n9").reply("Nine").write(&home);
    let text = home.text(&["session", "show", "a"]);
    assert!(
        text.contains("❯ You  #0  2026-03-01 10:00\n  Count")
            && text.contains("▸ Bash seq 9\n      1\n")
            && text.contains("… 5 more lines"),
        "{text}"
    );
    assert!(home.text(&["session", "show", "a", "--full"]).contains("      9\n"));
}
