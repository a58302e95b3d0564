//! A sentence model that is small enough to build in a test. Each of its dimensions is one topic, and a word is a step
//! along its topic's dimension. So two texts are close if they have words of the same topics.

use prost::Message;
use serde_json::{Map, json};

const TOPICS: [&str; 5] = [
    "slow lag sluggish latency",
    "login password credentials authentication",
    "invoice billing payment charge",
    "color palette theme hue",
    "walrus narwhal",
];
const SPECIAL_TOKENS: [&str; 3] = ["[UNK]", "[CLS]", "[SEP]"];

/// The codes of ONNX's element types.
const FLOAT: i32 = 1;

// These are the few fields of onnx.proto that the model needs.
#[derive(Message)]
struct Model {
    #[prost(int64, tag = "1")]
    ir_version: i64,
    #[prost(message, required, tag = "7")]
    graph: Graph,
}

#[derive(Message)]
struct Graph {
    #[prost(message, required, tag = "1")]
    node: Node,
    #[prost(message, required, tag = "5")]
    initializer: Tensor,
    #[prost(message, required, tag = "11")]
    input: ValueInfo,
    #[prost(message, required, tag = "12")]
    output: ValueInfo,
}

#[derive(Message)]
struct Node {
    #[prost(string, repeated, tag = "1")]
    inputs: Vec<String>,
    #[prost(string, tag = "2")]
    output: String,
    #[prost(string, tag = "4")]
    op_type: String,
}

#[derive(Message)]
struct Tensor {
    #[prost(int64, repeated, packed = "false", tag = "1")]
    dims: Vec<i64>,
    #[prost(int32, tag = "2")]
    data_type: i32,
    #[prost(float, repeated, tag = "4")]
    float_data: Vec<f32>,
    #[prost(string, tag = "8")]
    name: String,
}

#[derive(Message)]
struct ValueInfo {
    #[prost(string, tag = "1")]
    name: String,
}

/// Lists each token with its topic.
fn tokens() -> Vec<(&'static str, Option<usize>)> {
    let words =
        TOPICS.iter().enumerate().flat_map(|(topic, words)| words.split(' ').map(move |word| (word, Some(topic))));
    SPECIAL_TOKENS.into_iter().map(|token| (token, None)).chain(words).collect()
}

pub fn weights() -> Vec<u8> {
    let mut table = Vec::new();
    for (_, topic) in tokens() {
        table.extend((0..TOPICS.len()).map(|dimension| f32::from(topic == Some(dimension))));
    }
    let dims = vec![tokens().len() as i64, TOPICS.len() as i64];
    let graph = Graph {
        node: Node {
            inputs: vec!["table".into(), "input_ids".into()],
            output: "tokens".into(),
            op_type: "Gather".into(),
        },
        initializer: Tensor { dims, data_type: FLOAT, float_data: table, name: "table".into() },
        input: ValueInfo { name: "input_ids".into() },
        output: ValueInfo { name: "tokens".into() },
    };
    Model { ir_version: 8, graph }.encode_to_vec()
}

pub fn tokenizer() -> Vec<u8> {
    let vocab: Map<_, _> = tokens().iter().enumerate().map(|(id, (token, _))| (token.to_string(), json!(id))).collect();
    let model = json!({"type": "WordPiece", "continuing_subword_prefix": "##", "unk_token": "[UNK]", "vocab": vocab});
    json!({"normalizer": {"lowercase": true}, "model": model}).to_string().into_bytes()
}
