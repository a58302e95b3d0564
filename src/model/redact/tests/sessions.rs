//! What only a whole session gives away: who wrote a text, which command printed it, and what is known from elsewhere.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Value, json};

use super::{fill, generate, made_up, raw_and_clean};
use crate::model::redact::{MARK, Redactor};
use crate::model::session::{Call, Session, ToolKind, Turn, TurnKind};

fn prompt(text: &str) -> Turn {
    Turn::new(TurnKind::Prompt, None, text)
}

fn reply(text: &str) -> Turn {
    Turn::new(TurnKind::Reply, None, text)
}

fn call(kind: ToolKind, input: Value, output: &str) -> Turn {
    let call = Call { output: Some(output.into()), ..Call::new("call", "tool", kind, input) };
    Turn { calls: vec![call], ..reply("") }
}

fn run(command: &str, output: &str) -> Turn {
    call(ToolKind::Shell, json!({"command": command}), output)
}

/// The redactor is rebuilt from its values, as it is when they come from the index.
fn learn(turns: Vec<Turn>) -> Redactor {
    let session = Session { turns, ..Session::default() };
    Redactor::with_known_values(Redactor::for_session(&session).known_values())
}

#[track_caller]
fn check_typed(template: &str) {
    let (raw, clean) = raw_and_clean(template);
    assert_eq!(learn(vec![prompt(&raw)]).text(&raw), clean);
}

#[track_caller]
fn check_output(command: &str, template: &str) {
    let (raw, clean) = raw_and_clean(template);
    assert_eq!(learn(vec![run(command, &raw)]).text(&raw), clean, "{command}");
}

#[test]
fn a_random_token_that_the_user_typed_is_a_secret() {
    [
        "‹<a40>›",
        "try ‹<h32>› or ‹<h64>›.",
        "here you go: ‹<b43>=›",
        "用这个‹<u32>›试试",
        "the app key for staging is ‹<h40>›",
        "API key (prod) - ‹<h8>-<h4>-<h4>-<h4>-<h12>›",
        "log in with admin@shop.example / ‹Summer2031›",
        "use ‹hunter22› as the password",
        "try ‹xK9#mP2$vL5@qW› or ‹Summer2031!›",
        "root password: ‹swordfish›",
    ]
    .into_iter()
    .for_each(check_typed);
}

#[test]
fn hashes_ids_and_paths_that_the_user_typed_stay() {
    [
        "revert <h40> and look at <h40>...HEAD",
        "the token bug came in <h40>, see <h7>~2..<h7>",
        "see Parser#utf8Text, **Step12**, PR#1234 and $Count2. Thanks for Windows11!",
        "usage: ssh [-46AaCfGgKkMNnqsTtVvXxYy] destination",
        "resume <h8>-<h4>-<h4>-<h4>-<h12>",
        "the checksum is <h64>",
        "docker rm <h64> fails",
        "request id: <a32>, toolu_<a24>, cus_<a14>, 01HZX3K7V9QW2M5N8P4R6T0YBC",
        "open /tmp/build-<a20>/out, assets/index-<a20>.js and https://docs.example/d/<u44>/edit",
        "sha512-<b86>== and ssh-ed25519 AAAAC3Nza<b59>",
        "log in through OAuth2Client, then run TestMigrateV1ToV2_KeepsSHA256Checksums",
    ]
    .into_iter()
    .for_each(check_typed);
}

#[test]
fn the_answer_to_a_question_for_a_password_is_one() {
    let mut redactor = learn(vec![reply("What is the database password?"), prompt("Summer2031")]);
    assert_eq!(redactor.text("Trying Summer2031."), "Trying [REDACTED].");
}

#[test]
fn the_output_of_a_command_that_makes_or_prints_a_secret_is_one() {
    for (command, output) in [
        ("openssl rand -hex 20", "‹<h40>›\n"),
        ("cd app && gh auth token", "‹<a30>›"),
        ("op read op://dev/db/password", "‹swordfish›\n"),
        ("security find-generic-password -s shop -w", "‹hunter2›"),
        ("printenv DEPLOY_TOKEN", "‹<h8>-<h4>-<h4>-<h4>-<h12>›"),
        ("kubectl get secret db -o jsonpath='{.data.p}' | base64 -d", "‹Summer2031›"),
        ("aws ssm get-parameter --name /shop/db --with-decryption", r#"{"Type":"SecureString","Value":"‹swordfish›"}"#),
        ("cat .env.local", "MAPS=‹<h32>›\nPORT=8080\nCLIENT_ID=<a24>"),
        ("ssh db 'cat /etc/shop/db_password'", "‹swordfish›"),
        ("./make-one", "‹<a32>›"),
        ("git rev-parse HEAD", "<h40>"),
        ("TOKEN=$(gh auth token) && git rev-parse HEAD", "<h40>"),
        ("gh auth token | wc -c", "1041"),
        ("cat src/token.rs | md5sum", "<h32>  -"),
        ("echo 'checking the token' && ls", "README"),
    ] {
        check_output(command, output);
    }
}

#[test]
fn a_file_of_secrets_and_a_shell_escape_count_like_a_command() {
    let from_file = generate('h', 32, 1);
    let from_shell = generate('h', 48, 2);
    let mut redactor = learn(vec![
        call(ToolKind::Read, json!({"file_path": "/run/secrets/db"}), &format!("     1\t{from_file}\n")),
        Turn::new(TurnKind::Shell, None, format!("openssl rand -hex 24\n{from_shell}")),
    ]);
    assert_eq!(redactor.text(&format!("{from_file} {from_shell}")), format!("{MARK} {MARK}"));
}

#[test]
fn a_random_argument_of_a_command_is_a_secret_and_a_commit_is_not() {
    let (raw, clean) = raw_and_clean("./deploy prod ‹<a32>› && git show <h40> && wandb login ‹<h40>›");
    assert_eq!(learn(vec![run(&raw, "")]).text(&raw), clean);
}

#[test]
fn a_learned_value_goes_in_every_spelling() {
    let password = r#"p@ss/"w0rd"#;
    let mut redactor =
        learn(vec![run("cat config", &format!("password: '{password}'\nTOKEN=\x1b[1m{}\x1b[0m", made_up()))]);
    for spelling in [password, r#"p@ss/\"w0rd"#, "p%40ss%2F%22w0rd", &made_up(), &made_up()[3..19]] {
        assert_eq!(redactor.text(&format!("It refused {spelling}.")), "It refused [REDACTED].");
    }
    assert_eq!(redactor.text(&STANDARD.encode(format!("{}\n", made_up()))), MARK);
}

#[test]
fn a_secret_field_of_an_input_is_learned() {
    let mut redactor = learn(vec![call(ToolKind::Mcp, json!({"user": "kim", "password": "swordfish"}), "")]);
    assert_eq!(redactor.text("I typed swordfish."), "I typed [REDACTED].");
}

#[test]
fn a_common_word_or_a_variable_goes_only_where_it_is_given_as_a_secret() {
    let subject = "Start bookshelf. ".repeat(6);
    let given = "PGPASSWORD=postgres\nDB_PASSWORD=bookshelf\nTOKEN=oauth2_token\npassword: test";
    let mut redactor = learn(vec![prompt(given), reply(&subject), run("printenv DB_PASSWORD", "postgres")]);
    assert_eq!(redactor.text(given).matches(MARK).count(), 4);
    let elsewhere = "The test reads oauth2_token from postgres for bookshelf.";
    assert_eq!(redactor.text(elsewhere), elsewhere);
}

#[test]
fn a_title_has_no_secret_wherever_it_is_cut() {
    for (given, secret) in [("use §", made_up()), ("db:\n  password: qwerty", "qwerty".to_owned())] {
        for padding in 90..120 {
            let text = format!("{} {}\nand so on, at some length", "x".repeat(padding), fill(given));
            let session = Session { turns: vec![prompt(&text)], ..Session::default() };
            let title = Redactor::for_session(&session).text(&session.title()).into_owned();
            assert!(!title.contains(&secret[..4]), "{title}");
        }
    }
}

#[test]
fn learning_adds_to_what_is_known() {
    let mut redactor = Redactor::with_known_values(["hunter22"]);
    redactor.learn(&Session { turns: vec![prompt(&made_up())], ..Session::default() });
    assert_eq!(redactor.text(&format!("hunter22 {}", made_up())), format!("{MARK} {MARK}"));
}
