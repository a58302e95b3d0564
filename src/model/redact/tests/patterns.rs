//! What one text gives away by itself.

use serde_json::json;

use super::{check, made_up};
use crate::model::redact::{MARK, Redactor};

#[test]
fn secret_named_assignments_lose_their_values() {
    [
        "DB_PASSWORD=‹hunter2›\nexport STRIPE_SECRET_KEY=\"‹some thing›\"",
        "API_KEY=‹3f2504e0-4f89-41d3-9a0c-0305e82c3301› npm start",
        "PGPASSWORD=‹swordfish› psql",
        "**API key**: `‹Mk9d0wnValue77›`\n**Password:** ‹hunter22›",
        "| password | ‹Tab1eValue99› |\n| `token` | The one for CI |\n| password | varchar(255) |",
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
fn a_password_that_a_sentence_gives_goes() {
    [
        "my password is ‹Tr0ub4dorXyz9› use it to log in",
        "The password for admin was \"‹hunter2›\". Set the password to ‹p@ss-w0rd!›.",
        "Passwort: ‹Geh3imXy77z› bitte. Пароль — ‹qwerty123›, 密码是‹Xk29LmPaZq8w›。 Mot de passe : ‹482913›",
        "My password is: ‹hunter22›, her password is ‹Summer16› and his password is ‹Passw0rd=›",
        "Upgrade the password to Blake3x. The password is Argon2id, and the password is md5-hashed. パスワードはArgon2idで",
        "The password is $DB_PASS2, the password is process.env.DB2_PASS, or the password is config/db2.yml.",
        "senhaInput2 senha_hash2 resenhas2023.csv Kennwortrichtlinie2024 senha = senha12",
        "The password is required. The password is base64-encoded. Set the password to 72-byte strings.",
        "Pass the password to hash2(x), since the password is ${PASS_1}. Das Passwort ist falsch.",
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
    let begin = concat!("-----BEGIN RSA ", "PRIVATE KEY-----");
    let end = "-----END RSA PRIVATE KEY-----";
    let line = "MIIEpAIBAAKCAQEA".repeat(4);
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

#[test]
fn a_random_value_goes_if_its_name_has_a_secret_word_anywhere() {
    [
        "OPENAI_API_KEY_PERSONAL=‹§› GITHUB_TOKEN_CI=‹§›",
        "STRIPE_KEY=‹a1b2c3d4› TOKEN=‹12345678› TOKEN_GITHUB=‹§› SECRET_JWT=‹§› API_KEYS=‹§› GH_PAT=‹§›",
        "DB_PASSWORD_ADMIN=‹hunter2› PASSWORD_DB=‹§› PASS=‹§› BASIC_AUTH=‹admin:§›",
        r#"{"pass": "‹§›", "auth": "‹§›", stripeKey: "‹§›"}"#,
        "Uid=sa;Pwd=‹swordfish›;",
        "_auth=‹§›\nopenai_key: ‹§›\nclient-key-data: ‹§==›",
        "tls.key: ‹§›\nOcp-Apim-Subscription-Key: ‹§›",
        "TOKEN_ID=§ KEY_FILE=§ public_key: § cacheKey: § author: § path: §",
    ]
    .into_iter()
    .for_each(check);
}

#[test]
fn a_value_is_found_apart_from_its_name() {
    [
        r#"{"name":"DB_PASSWORD","value":"‹swordfish›"}"#,
        r#"{"name": "Authorization", "value": "Basic ‹dXNlcjpwYXNz›"}"#,
        r#"<add key="ApiKey" value="‹§›"/><password>‹swordfish›</password>"#,
        r#""apiKeys": ["‹§›", "‹§›"], "next": "§""#,
        "secrets:\n  stripe: ‹§›\n  client_id: §\n  region: eu-west-1\nnext: §",
        "tokens:\n- ‹§›\nnext: §",
        "\"password\":\n   \"‹swordfish›\"",
        "define('DB_PASSWORD', '‹swordfish›');",
        "CREATE USER a WITH PASSWORD '‹swordfish›';",
        "machine example.com login me password ‹swordfish›\npassword ‹§›",
        "ENV API_KEY ‹§›\nENV DB_PASSWORD ‹swordfish›",
    ]
    .into_iter()
    .for_each(check);
}

#[test]
fn a_password_goes_whole_whatever_is_in_it() {
    [
        "password: ‹Summer.§›",
        "password: ‹my § phrase› # old",
        "password: ‹ab,§›",
        "password: ‹§(x›",
        r#"password: """‹§›""""#,
        "[db]\npassword = ‹swordfish›",
        "config.yml:3:  password: ‹swordfish›",
        "log in with password: ‹hunter2›, then wait",
        "password = ‹secret1›\nwith password: ‹hunter2›; thanks",
        "postgres://u:‹pa/§›@h/db",
        "root:‹§›@tcp(db:3306)/x",
    ]
    .into_iter()
    .for_each(check);
}

#[test]
fn passwords_leave_command_lines() {
    [
        "mysql -uroot -p‹swordfish› shop",
        "sshpass -p '‹sword fish›' ssh -p 22 host",
        "docker login -u me -p ‹§› && mkdir -p out",
        "redis-cli -a ‹§› ping",
        "aws configure set aws_secret_access_key ‹§›",
        r#"run(["mysql", "--password", "‹swordfish›"])"#,
        "mysql -u root -p shop; docker run --name mongo -p 27017:27017 mongo",
    ]
    .into_iter()
    .for_each(check);
}

#[test]
fn types_versions_and_labels_stay() {
    [
        r#""jsonwebtoken": "^9.0.2", "registry-auth-token": "^5.0.2""#,
        "secret: Uint8Array;\nprivate_key: Ed25519PrivateKey,\ntoken: uint256;",
        "self.access_token = oauth2_token\npassword = sha256_hex\nlet password = input1;",
        "ROUTE_KEY = \"dashboard\"\nMAX_TOKEN=100000\nfirst_pass = \"lexing\"\nerrors.password = \"Too short\"",
        "Token: \"expired-token\"\nPASSWORD=your_password\nAPI_KEY=paste-it-here\ntoken: \"AC_[A-Z0-9]{20}\"",
        "IDEMPOTENCY_KEY=3f2504e0-4f89-41d3-9a0c-0305e82c3301",
        "It asks for `Username:`/`Password:` and then runs `git push`.",
        "fields = [\"password\", \"email\"]\nhttp://localhost:3000/@vite/client",
        "tests pass 890a127f07e28753a875fd0d993233abaddd5705\n--- PASS: TestLogin2",
    ]
    .into_iter()
    .for_each(check);
}

#[test]
fn the_middle_of_a_private_key_goes_and_a_certificate_stays() {
    let lines = ["§§§abcd"; 25].join("\n");
    check(&format!("$ sed -n 2,26p server.pem\n‹{lines}›\n$"));
    check(&format!("-----BEGIN CERTIFICATE-----\n{lines}\n-----END CERTIFICATE-----"));
}

#[test]
fn arguments_pairs_and_lists_of_an_input_are_redacted() {
    let input = |secret: &str| {
        json!([
            ["mysql", "--password", secret, "shop"],
            ["mysql", format!("-p{secret}"), "shop"],
            ["sshpass", "-p", secret, "ssh", "-p", "22"],
            {"name": "Authorization", "value": secret},
            {"apiKeys": [secret], "secrets": {"stripe": secret, "client_id": made_up(), "region": "eu-west-1"}},
        ])
    };
    let mut redactor = Redactor::default();
    let clean = redactor.fields(&input(&made_up()), &mut |redactor, text| redactor.text(text).into_owned());
    assert_eq!((clean, redactor.removed), (input(MARK), 6));
}

#[test]
fn a_key_with_a_mark_inside_goes_without_a_name() {
    [
        "‹AKIA<U16>› ‹<a3>8Q~<a34>› ‹MT<a24>.<a6>.<u38>› ‹<a14>.atlasv1.<a67>› ‹<h32>-us21› ‹<a52>JQQJ99<a26>›",
        "https://api.telegram.org/bot‹1234567890:AA<a33>›/getMe",
        "‹eyJ<a17>.eyJ<a40>.<u43>› and ‹pat<a14>.<h64>›",
        r"line\n‹ghp_<a36>›\n?next=a%3D‹dapi<h32>›",
        "acme_‹sk_<a32>›",
        "re_export_everything_from_the_module_tree pat-matching-is-done-elsewhere-entirely s.ReadCommittedCheckpoint2Info",
    ]
    .into_iter()
    .for_each(check);
}

#[test]
fn a_random_token_goes_if_the_words_before_it_call_it_a_secret() {
    [
        "Your new API key (shown once): ‹<a32>›",
        "Here is the token:\n```\n‹<a32>›\n```",
        "Unseal Key 1: ‹<b44>›",
        "‹<a32>› # the API key for staging",
        "Using generated security password: ‹<h8>-<h4>-<h4>-<h4>-<h12>›",
        "A temporary password is generated for root@localhost: ‹Fm9!sH73#k›",
        "The token refresh was fixed in <h40>. Token request id: <a24>",
        "Cache restored from key: mise-linux-tools-<h64>",
    ]
    .into_iter()
    .for_each(check);
}

#[test]
fn a_column_with_a_secret_heading_loses_its_values() {
    [
        "name,url,username,password\nshop,https://shop.example,kim,‹swordfish›\nmail,https://mail.example,kim,\"‹a1,b2!c3›\"",
        " id | email | api_key\n----+-------+--------\n  1 | a@b.c | ‹<h32>›\n(1 row)",
        "NAME    ACCESS TOKEN    CREATED\nci      ‹<a24>›    today",
        "Key         Value\n---         -----\npassword    ‹Summer2031›\nusername    kim",
        "INSERT INTO users (email, password) VALUES ('a@b.c', '‹hunter22›'), ('d@e.f', '‹Winter2030›');",
        "| Field | Token |\n|---|---|\n| size | int64 |\n| hash | sha256sum |",
        "type Login struct {\n\tToken   string\n\tExpiry  float64\n}",
    ]
    .into_iter()
    .for_each(check);
}

#[test]
fn formats_with_places_of_their_own_are_known() {
    [
        "data:\n  url: ‹c2hvcA==›\nkind: Secret\n---\nkind: ConfigMap\ndata:\n  mode: production",
        r#"{"data":{"url":"‹c2hvcA==›"},"kind":"Secret"}"#,
        "variable \"db_password\" {\n  type = string\n  default = \"‹swordfish›\"\n}",
        "variable \"db_password\" {\n  type = string\n}\nvariable \"region\" {\n  default = \"eu-west-1\"\n}",
        r#""dsn": {"value": "‹swordfish›", "type": "string", "sensitive": true}"#,
        "<key>APIKey</key>\n<string>‹<h32>›</string>",
        "- name: DB_PASSWORD\n  valueFrom: vault\n- name: MODE\n  value: production",
        "PASSWORD: ${DB_PASSWORD:-‹swordfish›}\nsecret: ${APP_SECRET:?must be set}",
        r#"{"kty": "EC", "x": "<u43>", "d": "‹<u43>›"}"#,
        "password = <<EOT\n‹swordfish›\nEOT",
        r#"<input type="password" name="p" value="‹swordfish›">"#,
        "db.example:5432:shop:app:‹swordfish›",
        "kim:‹$2b$12$<a53>›",
        "mnemonic: ‹one two three four five six seven eight nine ten eleven twelve›",
    ]
    .into_iter()
    .for_each(check);
}

#[test]
fn literals_in_code_go_if_they_are_given_as_secrets() {
    [
        r#"const key = process.env.MAPS_KEY || "‹<a32>›";"#,
        r#"requests.get(url, auth=("kim", "‹Summer2031›"))"#,
        r#"smtp.login('kim@shop.example', '‹Summer2031›'); user.setPassword("‹hunter22›")"#,
        r#"var jwtKey = []byte("‹<a20>›")"#,
        r#"page.getByLabel('Password').fill('‹swordfish›')"#,
        r#"getSecret("database"); connect("localhost", "utf8mb4"); token = os.Getenv("OAUTH2_TOKEN")"#,
    ]
    .into_iter()
    .for_each(check);
}

#[test]
fn secrets_leave_operands_pipes_and_continued_lines() {
    [
        "curl https://shop.example \\\n  -u kim:‹swordfish› \\\n  -b '‹theme=dark; sid=abc123›'",
        "curl -u ‹<a32>›: -H 'Authorization: SSWS ‹<a42>›' 'https://shop.example/?q=a&appid=‹<h32>›'",
        "echo ‹swordfish› | docker login -u kim --password-stdin",
        "printf '%s' '‹swordfish›' | npx wrangler secret put API_KEY",
        "echo 'kim:‹swordfish›' | sudo chpasswd; sudo -S true <<< '‹swordfish›'",
        "gh secret set DEPLOY --body ‹swordfish›; kubectl create secret generic db --from-literal=url=‹hunter22›",
        "sqlplus scott/‹tiger›@db:1521/shop; openssl rsa -passin pass:‹swordfish› -in a.pem",
        "influx setup -u kim -p ‹Summer2031›; keytool -list -storepass ‹Winter2030›",
        "ssh db \"mysql -uroot -p‹swordfish›\"",
        "echo done | tee log; echo \"$TOKEN\" | docker login --password-stdin; git push -u origin main; mkdir -p out2",
    ]
    .into_iter()
    .for_each(check);
}

#[test]
fn a_password_that_a_browser_tool_types_is_redacted() {
    let input = |text: &str| json!({"element": "Password field", "ref": "e12", "text": text});
    let clean = Redactor::default().fields(&input("swordfish"), &mut |_, text| text.to_owned());
    assert_eq!(clean, input(MARK));
}
