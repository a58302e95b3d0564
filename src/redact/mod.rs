//! Taking secrets out of text before it goes anywhere else. Hashes, UUIDs and ordinary code stay as they are.

mod assignments;
mod shapes;

use std::borrow::Cow;
use std::ops::Range;

use serde_json::Value;

pub const MARK: &str = "[REDACTED]";

/// Counts the secrets that it removes.
#[derive(Debug, Default)]
pub struct Redactor {
    pub removed: usize,
}

impl Redactor {
    pub fn text<'a>(&mut self, text: &'a str) -> Cow<'a, str> {
        self.excerpt(text, 0..text.len())
    }

    /// A part of a text. A secret is removed even if only some of it is in that part.
    pub fn excerpt<'a>(&mut self, text: &'a str, part: Range<usize>) -> Cow<'a, str> {
        let mut secrets = shapes::find(text);
        secrets.extend(assignments::find(text));
        secrets.retain(|secret| {
            secret.start < part.end && secret.end > part.start && !text[secret.start..].starts_with(MARK)
        });
        if secrets.is_empty() {
            return Cow::Borrowed(&text[part]);
        }
        secrets.sort_by_key(|secret| secret.start);
        let (mut clean, mut done) = (String::with_capacity(part.len()), part.start);
        for secret in secrets {
            if secret.start > done || clean.is_empty() {
                clean.extend([&text[done..secret.start.max(done)], MARK]);
                self.removed += 1;
            }
            done = done.max(secret.end).min(part.end);
        }
        Cow::Owned(clean + &text[done..part.end])
    }

    /// Redacts each string of a tool's input with `redact`, and those of secret-named fields altogether.
    pub fn fields(&mut self, value: &Value, redact: &mut impl FnMut(&mut Self, &str) -> String) -> Value {
        match value {
            Value::String(text) => redact(self, text).into(),
            Value::Array(items) => items.iter().map(|item| self.fields(item, redact)).collect(),
            Value::Object(fields) => {
                let mut field = |(name, value): (&String, &Value)| match value.as_str() {
                    Some(text) if assignments::is_secret_field(name, text) => {
                        self.removed += 1;
                        (self.text(name).into_owned(), MARK.into())
                    }
                    _ => (self.text(name).into_owned(), self.fields(value, redact)),
                };
                Value::Object(fields.iter().map(&mut field).collect())
            }
            other => other.clone(),
        }
    }
}

/// Compiles the patterns, which takes some milliseconds that another thread may have to spare.
pub fn warm_up() {
    Redactor::default().text("warm");
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    /// `‹` and `›` enclose what has to go.
    #[track_caller]
    fn check(marked: &str) {
        let expected: String =
            marked.split(['‹', '›']).enumerate().map(|(at, piece)| if at % 2 == 0 { piece } else { MARK }).collect();
        let once = Redactor::default().text(&marked.replace(['‹', '›'], "")).into_owned();
        assert_eq!(once, expected);
        assert_eq!(Redactor::default().text(&once), once, "a second pass changes nothing");
    }

    #[test]
    fn secret_named_assignments_lose_their_values() {
        [
            "DB_PASSWORD=‹hunter2›\nexport STRIPE_SECRET_KEY=\"‹some thing›\"",
            "API_KEY=‹3f2504e0-4f89-41d3-9a0c-0305e82c3301› npm start",
            "PGPASSWORD=‹swordfish› psql",
            "SECRET_KEY_BASE=‹p(a)ss,w;rd›",
            "  - MYSQL_ROOT_PASSWORD=‹root›",
            "12\tAPI_TOKEN_PROD=‹abcdefgh›",
            r#"{"password": "‹correct \"horse\" battery›", "user": "me"}"#,
            r#"curl -d "{\"client_secret\":\"‹abcd1234›\"}""#,
            "db:\n  password: ‹swordfish›\n  apiKey: '‹k1k2k3k4›' # old\n  token: ‹a1b2c3d4e5›",
            "secret: |\n  ‹line one\n  line two›\nnext: 1",
            "- name: DB_PASSWORD\n  value: ‹swordfish›",
            "aws_secret_access_key = ‹wJalrXUtnFEMI/K7MDENG/bPxRfiCYEXAMPLEKEY›",
            "const apiKey = \"‹zq81-ff02-aa17›\";",
            "password: str = \"‹hunter2›\"",
            "spring.datasource.password=‹swordfish›",
            "Server=db;User Id=sa;Password=‹Tr0ub4dor›;",
            "mysql --password=‹swordfish› --token ‹a1b2c3d4e5f6›",
            "//registry.example.com/:_authToken=‹a1b2c3d4-e5f6›",
        ]
        .into_iter()
        .for_each(check);
    }

    #[test]
    fn credentials_leave_urls_and_headers() {
        [
            "postgres://app:‹p@ss:w0rd›@db.internal:5432/shop and redis://:‹secret›@cache",
            "https://‹0123456789abcdefghijklmn›@example.com/a.git",
            "https://example.com/v1?user=me&access_token=‹abc123xyz›&page=2",
            "curl -H 'Authorization: Bearer ‹abc.def-123›' -H \"X-Api-Key: ‹k9k9k9k9›\" -u me:‹swordfish›",
            "\"Authorization\": \"Basic ‹dXNlcjpwYXNz›\"",
            "Cookie: ‹session=abc123; theme=dark›",
        ]
        .into_iter()
        .for_each(check);
    }

    #[test]
    fn private_keys_go_whole_or_in_part() {
        let (begin, end, line) = (
            concat!("-----BEGIN RSA ", "PRIVATE KEY-----"),
            "-----END RSA PRIVATE KEY-----",
            "MIIEpAIBAAKCAQEA".repeat(4),
        );
        check(&format!("key:\n‹{begin}\nProc-Type: 4,ENCRYPTED\n\n{line}\nQw==\n{end}›\ndone"));
        check(&format!("\"‹{begin}\\n{line}\\n{end}›\\n\""));
        check(&format!("1\t‹{begin}\n2\t{line}\n3\t{line}›\n… cut here"));
        check(&format!("tail of it:\n‹{line}\n{line}\nQw==\n{end}›"));
        check(&format!("if line == \"{begin}\" {{ inside = true }} else if line == \"{end}\" {{ }}"));
    }

    #[test]
    fn hashes_ids_and_code_stay() {
        [
            "commit 890a127f07e28753a875fd0d993233abaddd5705, session 3f2504e0-4f89-41d3-9a0c-0305e82c3301",
            "token = get_token(); password = form.password; const secret = await vault.read(name)",
            "fn login(password: &str, token: Option<Token>, api_key: String) {}",
            "interface Login {\n  password: string\n  token: AccessToken;\n  secret: boolean\n}",
            "connect(password=password, token=self.token, api_key=args.key)",
            "self.password=password\nif token == \"identifier\": pass",
            "max_tokens: 4096\ninput_tokens=12345678\ntoken_type = \"Bearer\"\nTOKEN_URL=https://example.com/oauth",
            "API_KEY=$API_KEY\nTOKEN=\"${{ secrets.TOKEN }}\"\nPASSWORD=<your password>\nPWD=/home/dev\nSECRET=",
            "SECRET_KEY = os.environ[\"SECRET_KEY\"]\nTOKEN=$(cat token.txt)\nPASSWORD_FILE=/run/secrets/db",
            "{\"password\": \"Enter your password\", \"key\": \"user-12345678\", \"author\": \"Kim Lee\"}",
            "Authorization: Bearer ${token}\nhttps://user@example.com:8080/a@b and git@example.com:a/b.git",
            "Error: unexpected token: expected a string\nThe password: it must be long.\nauth::token::Kind",
            "--- PASS: TestLogin (0.01s)\nlet token = tokens[i1];\ntask-runner-with-a-very-long-name-indeed-0123456789",
            "cache_key = \"v2-user-profile-123\"\nprimary_key: id\npassword:\n  type: string",
        ]
        .into_iter()
        .for_each(check);
    }

    #[test]
    fn a_secret_named_field_of_an_input_is_redacted() {
        let input = json!({"login": {"user": "me", "password": "swordfish"}, "args": ["TOKEN=abc123def"], "limit": 3});
        let mut redactor = Redactor::default();
        let clean = redactor.fields(&input, &mut |redactor, text| redactor.text(text).into_owned());
        assert_eq!(clean, json!({"login": {"user": "me", "password": MARK}, "args": ["TOKEN=[REDACTED]"], "limit": 3}));
        assert_eq!(redactor.removed, 2);
    }
}
