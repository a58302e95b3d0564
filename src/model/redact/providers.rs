//! Keys that can be told by the shape that their provider gives them.

use std::ops::Range;
use std::sync::LazyLock;

use foldhash::HashMap;
use regex::bytes::{Regex, RegexBuilder};

use super::randomness::looks_random;
use super::scan::{self, range_of, starts_word};
use super::tokens;
use super::values::{is_file_name, is_hex};

const ALPHANUMERIC: &str = "";
const URL_SAFE: &str = "_-";
const DOTTED: &str = "_-.";
const BASE64: &str = "+/=_-";

/// Keys that start with one of some prefixes.
struct Shape {
    /// Separated by spaces.
    prefixes: &'static str,
    /// What the rest of the key may have besides letters and digits.
    symbols: &'static str,
    /// Of the rest of the key.
    min_length: usize,
    /// The prefix starts ordinary names too, so the rest has to look random.
    is_ambiguous: bool,
}

const fn distinct(prefixes: &'static str, symbols: &'static str, min_length: usize) -> Shape {
    Shape { prefixes, symbols, min_length, is_ambiguous: false }
}

const fn ambiguous(prefixes: &'static str, symbols: &'static str, min_length: usize) -> Shape {
    Shape { prefixes, symbols, min_length, is_ambiguous: true }
}

const SHAPES: &[Shape] = &[
    // Anthropic, OpenAI, OpenRouter, Langfuse, and the many that copy their form.
    distinct("sk-ant- sk-proj- sk-svcacct- sk-admin- sk-or- sk-lf-", URL_SAFE, 16),
    distinct("sk-", ALPHANUMERIC, 20),
    // Groq, xAI, Perplexity, Hugging Face, Replicate, Cerebras, Fireworks, Firecrawl, Runpod.
    distinct("gsk_ xai- pplx- hf_ api_org_ r8_", ALPHANUMERIC, 30),
    ambiguous("csk- fw_ fc- rpa_", ALPHANUMERIC, 22),
    // LangSmith, NVIDIA, Pinecone, Tavily, Jina, Voyage, Together, LlamaCloud, Weights & Biases, E2B.
    ambiguous("lsv2_ nvapi- pcsk_ tvly- jina_ pa- tgp_v1_ llx- wandb_v1_ e2b_", URL_SAFE, 30),
    // GitHub, GitLab, Bitbucket and Atlassian, Sourcegraph.
    distinct("ghp_ gho_ ghu_ ghs_ ghr_", ALPHANUMERIC, 20),
    ambiguous("ghs_", DOTTED, 36),
    distinct("github_pat_ GR1348941", URL_SAFE, 20),
    distinct("glpat- gldt- glrt- glrtr- glptt- glcbt- glffct- glft- glimt- glagent- gloas- glsoat-", DOTTED, 20),
    ambiguous("ATATT ATCTT ATBB BBDC- sgp_", BASE64, 28),
    // npm, PyPI, RubyGems, Clojars, crates.io, NuGet, Docker Hub, JFrog.
    distinct("npm_ rubygems_ CLOJARS_", ALPHANUMERIC, 30),
    distinct("pypi-AgE dckr_pat_ dckr_oat_", URL_SAFE, 20),
    ambiguous("cio oy2 AKCp cmVmdGtu", ALPHANUMERIC, 32),
    // Amazon Bedrock and AWS sessions, Alibaba, Tencent, Scaleway, Yandex.
    ambiguous("ABSK bedrock-api-key- IQoJb3JpZ2lu FwoGZXIvYXdz", BASE64, 40),
    ambiguous("LTAI AKID SCW", ALPHANUMERIC, 16),
    ambiguous("AQVN y0_", URL_SAFE, 35),
    // Google's API keys, client secrets, access tokens and refresh tokens.
    distinct("AIza", URL_SAFE, 30),
    distinct("GOCSPX- ya29.", DOTTED, 20),
    ambiguous("1//0 AQ.Ab8", URL_SAFE, 30),
    // DigitalOcean, Heroku, Netlify, Vercel, Render, Fly.io, Cloudflare, Deno, Pulumi, OpenShift, Tailscale.
    distinct("dop_v1_ doo_v1_ dor_v1_", ALPHANUMERIC, 30),
    distinct("HRKU- sha256~ tskey-", URL_SAFE, 20),
    ambiguous("nfp_ nfc_ nfo_ vcp_ vck_ vca_ vcr_ vci_ rnd_ cfk_ cfut_ cfat_ ddp_ ddo_ pul-", ALPHANUMERIC, 24),
    ambiguous("fo1_ fm1a_ fm1r_ fm2_ vercel_blob_rw_", BASE64, 40),
    ambiguous("v1.0-", URL_SAFE, 100),
    // Supabase, PlanetScale, Neon, Databricks, Aiven, Xata, Prefect.
    distinct("sbp_", ALPHANUMERIC, 30),
    ambiguous("sb_secret_ pscale_tkn_ pscale_oauth_ pscale_pw_", DOTTED, 20),
    ambiguous("napi_ dapi xau_ pnu_ pnb_", ALPHANUMERIC, 32),
    ambiguous("npg_ AVNS_", URL_SAFE, 12),
    // Vault, Doppler, 1Password, age.
    distinct("hvs. hvb. hvr. AGE-SECRET-KEY-1", URL_SAFE, 20),
    ambiguous("s.", ALPHANUMERIC, 24),
    ambiguous("dp.pt. dp.st. dp.sa. dp.ct. dp.scim. dp.audit.", DOTTED, 40),
    distinct("ops_eyJ", BASE64, 40),
    ambiguous("A3-", URL_SAFE, 36),
    // CircleCI, Buildkite, SonarQube, Postman, Octopus, Infracost, ReadMe.
    ambiguous("CCIPAT_ CCIPRJ_ bkua_ bkct_ squ_ sqp_ sqa_ PMAK- ico- rdme_", URL_SAFE, 32),
    ambiguous("API-", ALPHANUMERIC, 26),
    // Grafana, Sentry, New Relic, Dynatrace, PostHog.
    ambiguous("glc_ glsa_ eyJrIjoi sntrys_ sntryu_ sntrya_", BASE64, 32),
    ambiguous("NRAK- NRAA- NRII- NRIQ- dt0c01. dt0s01. phx_", DOTTED, 25),
    // Stripe, Square, Shopify, Braintree, Flutterwave, Duffel, EasyPost, Shippo.
    distinct("sk_live_ sk_test_ sk_prod_ rk_live_ rk_test_ rk_prod_", ALPHANUMERIC, 16),
    ambiguous("whsec_", BASE64, 20),
    distinct("whsec_", ALPHANUMERIC, 16),
    distinct("shpat_ shpss_ shpca_ shppa_", ALPHANUMERIC, 30),
    ambiguous("sq0atp- sq0csp- FLWSECK duffel_test_ EZAK EZTK shippo_test_", URL_SAFE, 22),
    // Slack, SendGrid, Mailgun, Brevo, Resend, Twilio, Facebook.
    distinct("xoxa- xoxb- xoxc- xoxe- xoxo- xoxp- xoxr- xoxs- xapp-", "-", 10),
    distinct("xoxd-", "%+/=", 20),
    distinct("SG.", DOTTED, 33),
    ambiguous("key- SK", ALPHANUMERIC, 32),
    ambiguous("xkeysib- xsmtpsib- re_", URL_SAFE, 30),
    ambiguous("EAA", URL_SAFE, 60),
    // Linear, Notion, Figma, Airtable, HubSpot, Dropbox, Contentful, Typeform, Adobe, Frame.io, Mapbox, Apify.
    distinct("lin_api_ lin_oauth_ ntn_", ALPHANUMERIC, 30),
    ambiguous("figd_ pat- CFPAT- tfp_ p8e- fio-u-", URL_SAFE, 32),
    ambiguous("pat sl. sk.eyJ", DOTTED, 70),
    // Any provider that says in its prefix what the key is, as in `acme_sk_…`.
    ambiguous("sk_ sk- pat_ api_ key_ live_ secret_ token_ tok_", URL_SAFE, 24),
    // The header of a private key in base64, as a kubeconfig has it: RSA, PKCS #8, EC and OpenSSH.
    distinct("LS0tLS1CRUdJTiBSU0EgUFJJVkFURS LS0tLS1CRUdJTiBQUklWQVRF LS0tLS1CRUdJTiBFQyBQUklWQVRF", BASE64, 40),
    distinct("LS0tLS1CRUdJTiBPUEVOU1NI", BASE64, 40),
];

/// Keys that no prefix alone gives away. These are tried only on tokens that may hold one.
const PATTERNS: &[&str] = &[
    // AWS access key ids.
    r"\b(?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16}",
    // JSON Web Tokens, signed or encrypted, and PASETO.
    r"eyJ[\w-]{8,}\.(?:eyJ[\w-]{4,}\.[\w-]{8,}|[\w-]*(?:\.[\w-]{8,}){3})",
    r"\bv[1-4]\.local\.[\w-]{40,}",
    // Discord and Telegram bots.
    r"\b[MNO][\w-]{23,27}\.[\w-]{6}\.[\w-]{27,}",
    r"\d{8,10}:AA[\w-]{33}",
    // Microsoft Entra's client secrets.
    r"[\w~.-]{3}\dQ~[\w~.-]{31,34}",
    // Terraform Cloud, Mailchimp, MaxMind.
    r"\w{14}\.atlasv1\.[\w=-]{60,}",
    r"\b[0-9a-f]{32}-us\d{1,2}\b",
    r"\b\w{36}_mmk\b",
];

/// Azure's keys have one of these marks near their end.
const AZURE_MARKS: [&str; 9] = ["JQQJ99", "+ASt", "+ACR", "+ASb", "+AEh", "ACDb", "AzCa", "AzFu", "AzSe"];

struct PrefixIndex {
    /// For each first byte of a prefix, a bit for each second byte. This rules out most words at once.
    second_bytes: [u128; 128],
    by_first_bytes: HashMap<[u8; 2], Vec<(&'static str, &'static Shape)>>,
}

static PREFIXES: LazyLock<PrefixIndex> = LazyLock::new(|| {
    let mut index = PrefixIndex { second_bytes: [0; 128], by_first_bytes: HashMap::default() };
    for shape in SHAPES {
        for prefix in shape.prefixes.split(' ') {
            let pair = [prefix.as_bytes()[0], prefix.as_bytes()[1]];
            index.second_bytes[usize::from(pair[0])] |= 1 << pair[1];
            index.by_first_bytes.entry(pair).or_default().push((prefix, shape));
        }
    }
    index
});

static ANY_PATTERN: LazyLock<Regex> =
    LazyLock::new(|| RegexBuilder::new(&PATTERNS.join("|")).unicode(false).build().expect("the patterns are valid"));

pub fn find<'a>(text: &'a str, long_tokens: &[&'a str], secrets: &mut Vec<&'a str>) {
    for token in long_tokens {
        let range = range_of(text, token);
        find_by_prefix(text, range.clone(), secrets);
        if !may_match_pattern(token) {
            continue;
        }
        // A Telegram token starts with the bot's number and a colon, which ends a token.
        let number = scan::before(text, range.start, 11).strip_suffix(':').filter(|_| token.starts_with("AA"));
        let window = &text[range.start - number.map_or(0, |number| number.len() + 1)..range.end];
        secrets.extend(ANY_PATTERN.find_iter(window.as_bytes()).map(|key| &window[key.range()]));
        let value = tokens::without_name(token);
        if (44..=88).contains(&value.len()) && AZURE_MARKS.iter().any(|mark| value[32..].contains(mark)) {
            secrets.push(value);
        }
    }
}

/// Most tokens are paths, names and hashes, so most runs never compile the patterns.
fn may_match_pattern(token: &str) -> bool {
    // Random text of both cases is full of capitals, which are quicker to count than randomness is to judge.
    let capitals = token.bytes().filter(u8::is_ascii_uppercase).count();
    if capitals < 4 {
        return token.len() >= 36 && token.contains("-us");
    }
    token.contains("AKIA") || (capitals * 8 >= token.len().min(64) && looks_random(token))
}

fn find_by_prefix<'a>(text: &'a str, token: Range<usize>, secrets: &mut Vec<&'a str>) {
    /// A token that is full of prefixes would otherwise be read again from each of them.
    const MAX_FAILURES: usize = 32;
    /// No key is shorter.
    const MIN_KEY_LENGTH: usize = 15;
    let index = &*PREFIXES;
    let bytes = text.as_bytes();
    let mut failures = 0;
    let mut done = 0;
    let candidates = &bytes[token.start..=token.end - MIN_KEY_LENGTH];
    let separators = (token.start..).zip(candidates).filter(|(_, byte)| !byte.is_ascii_alphanumeric());
    // The token's first two characters may be the rest of an escape such as `%3D`.
    for start in [token.start, token.start + 2].into_iter().chain(separators.map(|(offset, _)| offset + 1)) {
        let pair = [bytes[start], bytes[start + 1]];
        let may_be_prefix = index.second_bytes[usize::from(pair[0])] & (1 << pair[1]) != 0;
        if !may_be_prefix || start < done || !starts_word(text, start) {
            continue;
        }
        let shapes = index.by_first_bytes[&pair].iter().filter(|(prefix, _)| text[start..].starts_with(prefix));
        match shapes.map(|(prefix, shape)| shape.key_length(prefix, &text[start..])).max() {
            Some(0) if failures == MAX_FAILURES => return,
            Some(0) => failures += 1,
            Some(length) => {
                done = start + length;
                secrets.push(&text[start..done]);
            }
            None => {}
        }
    }
}

impl Shape {
    /// The length of the key that `text` starts with, or zero.
    fn key_length(&self, prefix: &str, text: &str) -> usize {
        let is_end = |character: char| !character.is_ascii_alphanumeric() && !self.symbols.contains(character);
        let body = scan::until(scan::after(text, prefix.len(), 16 << 10), is_end).trim_end_matches('.');
        let is_key = body.len() >= self.min_length && (!self.is_ambiguous || is_generated(body));
        if is_key { prefix.len() + body.len() } else { 0 }
    }
}

/// Unlike a name that only ends in a hash or an id, such as `api_cache-<hash>`.
fn is_generated(body: &str) -> bool {
    looks_random(body) && !is_file_name(body) && (is_hex(body) || !tokens::is_name_with_hash(body))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::redact::tests::generate;

    #[test]
    fn a_key_with_any_listed_prefix_is_found_whole() {
        for shape in SHAPES {
            for prefix in shape.prefixes.split(' ') {
                let key = format!("{prefix}{}", generate('a', shape.min_length.max(20), 1));
                let text = format!("use ({key}).");
                assert!(scan::find(&text).contains(&key.as_str()), "{text}");
            }
        }
    }
}
