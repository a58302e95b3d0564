//! Downloading the model, from a stand-in for Hugging Face on the loopback interface.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::json;
use sha2::{Digest, Sha256};

use super::{CONFIG, toy_model, write_sessions};
use crate::home::Home;
use crate::terminal::Terminal;

const WEIGHTS: &str = ".local/share/everywhere/models/toy/model/onnx/model.onnx";

#[derive(Clone, Copy)]
enum Fault {
    None,
    OtherContent,
    CutShort,
    NotFound,
}

struct Hub {
    fault: Arc<Mutex<Fault>>,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Hub {
    /// Starts a server that has the toy model under every name, and points the home at it.
    fn start(home: &mut Home) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        home.variables.push(("HF_ENDPOINT", format!("http://{}/", listener.local_addr().unwrap()).into()));
        let hub = Self { fault: Arc::new(Mutex::new(Fault::None)), requests: Arc::default() };
        let fault = Arc::clone(&hub.fault);
        let requests = Arc::clone(&hub.requests);
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                let path = head[0].split(' ').nth(1).unwrap();
                requests.lock().unwrap().push(path.to_owned());
                let _ = stream.write_all(&response(path, *fault.lock().unwrap()));
            }
        });
        hub
    }

    fn request_count(&self) -> usize {
        self.requests.lock().unwrap().len()
    }
}

fn response(path: &str, fault: Fault) -> Vec<u8> {
    let weights = toy_model::weights();
    let tokenizer = toy_model::tokenizer();
    let with_length = |length: usize, body: &[u8]| {
        [format!("HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: {length}\r\n\r\n").as_bytes(), body].concat()
    };
    let whole = |body: &[u8]| with_length(body.len(), body);
    if path.starts_with("/api/") {
        let blob_id = git2::Oid::hash_object(git2::ObjectType::Blob, &tokenizer).unwrap().to_string();
        let listing = json!([
            {"path": "onnx/model.onnx", "size": weights.len(), "oid": "", "lfs": {"oid": hex::encode(Sha256::digest(&weights))}},
            {"path": "tokenizer.json", "size": tokenizer.len(), "oid": blob_id},
        ]);
        return whole(listing.to_string().as_bytes());
    }
    if path.ends_with(".onnx") {
        return whole(&weights);
    }
    // The second file fails, so that one file is already there.
    match fault {
        Fault::None => whole(&tokenizer),
        Fault::OtherContent => whole(b"<html>Please log in</html>"),
        Fault::CutShort => with_length(tokenizer.len(), &tokenizer[..10]),
        Fault::NotFound => b"HTTP/1.1 404 Not Found\r\nConnection: close\r\nContent-Length: 0\r\n\r\n".to_vec(),
    }
}

fn home_with_hub() -> (Home, Hub) {
    let mut home = Home::new();
    let hub = Hub::start(&mut home);
    home.write(CONFIG, "semantic_model = 'toy/model'");
    write_sessions(&home);
    (home, hub)
}

#[test]
fn nothing_connects_until_it_is_turned_on_and_the_model_is_downloaded_once() {
    let (home, hub) = home_with_hub();
    for command in [&["index"][..], &["session", "search", "lag"], &["recall", "lag"], &["doctor"], &["setup", "--yes"]]
    {
        home.text(command);
    }
    assert_eq!(hub.request_count(), 0);
    let first = home.run(&["index", "--semantic"]);
    assert!(
        first.code == 0 && first.err.contains("Downloading the model toy/model (1 kB) from http://127.0.0.1"),
        "{}",
        first.err
    );
    assert_eq!(hub.request_count(), 3);
    fs::remove_dir_all(home.path.join(".cache")).unwrap();
    assert_eq!(home.json(&["index", "--semantic"])["embedded"], 3);
    assert_eq!(hub.request_count(), 3);
}

#[test]
fn a_failed_download_names_its_cause_and_leaves_it_off() {
    let (home, hub) = home_with_hub();
    for (fault, cause) in
        [(Fault::OtherContent, "wrong digest"), (Fault::CutShort, "tokenizer.json: "), (Fault::NotFound, "404")]
    {
        *hub.fault.lock().unwrap() = fault;
        let outcome = home.run(&["index", "--semantic"]);
        assert!(outcome.code == 1 && outcome.err.contains(cause), "{}", outcome.err);
        assert!(home.text(&["doctor"]).contains("Meaning off"));
    }
    *hub.fault.lock().unwrap() = Fault::None;
    assert_eq!(home.json(&["index", "--semantic"])["embedded"], 3);
}

#[test]
fn the_default_model_has_to_match_the_digest_in_the_program() {
    let (home, _hub) = home_with_hub();
    home.write(CONFIG, "");
    let outcome = home.run(&["index", "--semantic"]);
    assert!(
        outcome.err.contains("Xenova/all-MiniLM-L6-v2 (23.7 MB)") && outcome.err.contains("wrong digest"),
        "{}",
        outcome.err
    );
    assert_eq!(home.path.join(".local/share/everywhere/models").read_dir().unwrap().count(), 0);
}

#[test]
fn a_damaged_or_missing_model_is_named_and_downloaded_only_on_request() {
    let (home, hub) = home_with_hub();
    home.text(&["index", "--semantic"]);
    let mut flipped = toy_model::weights();
    flipped[100] ^= 1;
    for (content, fault) in [(Some(flipped), "toy/model is damaged"), (None, "toy/model is missing")] {
        let requests = hub.request_count();
        match content {
            Some(content) => fs::write(home.path.join(WEIGHTS), content).unwrap(),
            None => fs::remove_file(home.path.join(WEIGHTS)).unwrap(),
        }
        for (command, code) in [(&["doctor"][..], 1), (&["index"], 0)] {
            let outcome = home.run(command);
            assert!(outcome.code == code && outcome.err.contains(fault), "{}", outcome.err);
        }
        assert_eq!(hub.request_count(), requests);
        assert_eq!(home.json(&["index", "--semantic"])["embedded"], 0);
    }
    home.text(&["index", "--no-semantic"]);
    assert!(!home.path.join(WEIGHTS).exists());
}

#[test]
fn the_browser_asks_before_it_downloads() {
    let (home, hub) = home_with_hub();
    let mut terminal = Terminal::start(&home, &[]);
    terminal.shows("3 sessions").send("\x1bOR").shows("It needs the model toy/model");
    assert_eq!(hub.request_count(), 0);
    terminal.send("y").until(|terminal| !terminal.screen().contains("It needs"));
    super::wait_until_embedded(&home);
}

#[test]
fn setup_asks_before_it_downloads() {
    let (home, hub) = home_with_hub();
    let mut terminal = Terminal::start(&home, &["setup"]);
    terminal.shows("Go on?").send("y\r").shows("Share whole").send("n\r").shows("That downloads the model toy/model");
    assert_eq!(hub.request_count(), 0);
    terminal.send("y\r").shows("in the background");
    super::wait_until_embedded(&home);
}
