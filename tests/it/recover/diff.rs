//! `session diff`, whose patches are checked by applying them with git.

use std::fs;

use serde_json::json;

use super::{FILE, numbered_lines, refusal, session};
use crate::fixtures::{Codex, thread};
use crate::home::{Home, column};
use crate::repo::git;

/// Applies a session's diff to these files, and returns the files that are there afterwards.
#[track_caller]
fn applied(home: &Home, id: &str, before: &[(&str, &str)]) -> Vec<(String, String)> {
    let checkout = home.path.join(home.folder("checkout"));
    for (name, content) in before {
        home.write(&format!("checkout/{name}"), content);
    }
    let patch = home.write("session.patch", home.text(&["session", "diff", id]));
    git(&checkout, &["apply", patch.to_str().unwrap()]);
    let mut after = Vec::new();
    for file in checkout.read_dir().unwrap().map(Result::unwrap) {
        after.push((file.file_name().into_string().unwrap(), fs::read_to_string(file.path()).unwrap()));
    }
    after.sort();
    after
}

fn files(pairs: &[(&str, &str)]) -> Vec<(String, String)> {
    pairs.iter().map(|(name, content)| ((*name).to_owned(), (*content).to_owned())).collect()
}

#[test]
fn the_diff_is_the_net_change_of_a_session_and_its_sub_agents() {
    let home = Home::new();
    let main = session("a").reads(FILE, "one\ntwo", 1, 9).edits(FILE, "one", "1").edits(FILE, "1", "uno");
    let main = main.reads("/work/shop/same", "x\n", 1, 9).edits("/work/shop/same", "x", "y").edits(
        "/work/shop/same",
        "y",
        "x",
    );
    let main = main
        .writes("/work/shop/scratch.py", "x\n")
        .writes("/work/shop/new \"é\".md", "new\n")
        .writes("/work/shop/empty", "");
    let main = main.reads("/work/shop/old one.txt", "old\n", 1, 9).writes("/tmp/notes.md", "elsewhere\n");
    main.bash("rm scratch.py 'old one.txt' && git mv a.txt b.txt", "").write(&home);
    session("a").on(2).edits(FILE, "two", "dos").write_subagent(&home, "agent-1");
    let before = [("cart.py", "one\ntwo"), ("old one.txt", "old\n"), ("a.txt", "moved\n")];
    let after = [("b.txt", "moved\n"), ("cart.py", "uno\ndos"), ("empty", ""), ("new \"é\".md", "new\n")];
    assert_eq!(applied(&home, "a", &before), files(&after));
    let listed = home.json(&["session", "diff", "a"]);
    assert_eq!(column(&listed, "status"), ["renamed", "modified", "added", "added", "deleted", "added"]);
    assert_eq!((&listed[5]["path"], &listed[5]["applies"]), (&json!("/tmp/notes.md"), &json!(false)));
    assert_eq!(column(&home.json(&["session", "diff", "a", "cart.py"]), "path"), ["cart.py"]);
    assert!(refusal(&home, &["session", "diff", "a", "same"]).contains("no file at same"));
    assert_eq!(home.run(&["session", "diff", "unknown"]).code, 3);
}

#[test]
fn a_file_that_was_never_read_whole_is_patched_by_the_recorded_line_numbers() {
    let home = Home::new();
    let content = numbered_lines(40).replace("line", "\tline");
    let patch =
        json!([{"oldStart": 19, "newStart": 19, "lines": ["   line 19", "-  line 20", "+  twenty", "   line 21"]}]);
    session("a").edits(FILE, "\tline 20", "\ttwenty").recording(json!({"structuredPatch": patch})).write(&home);
    assert_eq!(
        applied(&home, "a", &[("cart.py", &content)]),
        files(&[("cart.py", &content.replace("line 20", "twenty"))])
    );

    let first = "@@ -29,3 +29,4 @@\n line 29\n-line 30\n+a\n+b\n line 31\n";
    let second = "@@ -4,3 +4,2 @@\n line 4\n-line 5\n line 6\n@@ -41 +40,2 @@\n line 40\n+end\n";
    let patch = "*** Update File: cart.py\n@@\n-old\n+new";
    Codex::new(1, json!({})).prompt("Go").patches(patch, Some(first)).patches(patch, Some(second)).write(&home);
    let expected = numbered_lines(40).replace("line 30", "a\nb").replace("line 5\n", "") + "end\n";
    assert_eq!(applied(&home, &thread(1), &[("cart.py", &numbered_lines(40))]), files(&[("cart.py", &expected)]));
}

#[test]
fn an_edit_that_cannot_be_placed_is_a_comment_and_the_rest_applies() {
    let home = Home::new();
    session("a").edits(FILE, "old", "new").writes("/work/shop/new.py", "new\n").bash("black .", "").write(&home);
    let outcome = home.run(&["session", "diff", "a"]);
    assert!(outcome.out.contains("# -old\n# +new\n"), "{}", outcome.out);
    assert!(outcome.err.contains("1 file are only in comments") && outcome.err.contains("`black`"), "{}", outcome.err);
    assert_eq!(applied(&home, "a", &[]), files(&[("new.py", "new\n")]));
}
