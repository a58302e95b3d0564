//! The JSON schema of a tool's arguments, and checking a call against it.

use anyhow::{Result, bail, ensure};
use rmcp::model::JsonObject;
use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

/// The schema of a struct, in the small subset of JSON Schema that every model's API accepts.
pub fn of<T: JsonSchema>() -> JsonObject {
    let mut settings = SchemaSettings::default();
    settings.inline_subschemas = true;
    let generated = settings.into_generator().into_root_schema_for::<T>();
    let mut properties = generated.get("properties").and_then(Value::as_object).cloned().unwrap_or_default();
    for property in properties.values_mut().filter_map(Value::as_object_mut) {
        property.retain(|key, _| key != "format" && key != "default");
        // An `Option` has the type `[T, "null"]`. That it is not required says enough.
        if let Some(Value::Array(types)) = property.get("type") {
            property["type"] = types[0].clone();
        }
    }
    JsonObject::from_iter([
        ("type".to_owned(), json!("object")),
        ("properties".to_owned(), Value::Object(properties)),
        ("required".to_owned(), generated.get("required").cloned().unwrap_or(json!([]))),
    ])
}

/// Reads a call's arguments. They are checked against the schema first, because serde's errors do not name the
/// argument, and serde cannot refuse unknown fields beside flattened ones.
pub fn parse<T: JsonSchema + DeserializeOwned>(tool: &str, mut arguments: JsonObject) -> Result<T> {
    // Some models fill in every argument, with null or a blank string for those that they do not mean.
    arguments.retain(|_, value| !value.is_null() && value.as_str().is_none_or(|text| !text.trim().is_empty()));
    let schema = of::<T>();
    let properties = &schema["properties"];
    for (name, value) in &arguments {
        let Some(property) = properties.get(name) else {
            let names: Vec<&str> =
                properties.as_object().into_iter().flat_map(JsonObject::keys).map(String::as_str).collect();
            bail!("{tool} has no argument `{name}`; it takes {}", names.join(", "));
        };
        let (fits, expected) = match property["type"].as_str() {
            Some("string") => (value.is_string(), "a string"),
            Some("integer") if property["minimum"] == 0 => (value.is_u64(), "a whole number, 0 or more"),
            Some("boolean") => (value.is_boolean(), "true or false"),
            _ => continue,
        };
        ensure!(fits, "`{name}` must be {expected}, not {value}");
    }
    for name in schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str) {
        ensure!(arguments.contains_key(name), "{tool} needs the argument `{name}`");
    }
    Ok(serde_json::from_value(Value::Object(arguments))?)
}
