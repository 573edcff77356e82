//! promptfoo's configs and test files. Only the tests are read, and none of their code is run.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use regex::Regex;
use serde_json::{Map, Value};

use super::case::Case;
use super::detect::is_data;
use super::keys::{Keys, is_blank, items, text};
use super::site::Site;
use super::tree::SKILL_FILE;
use super::{MAX_CASES, Options, Read, promptfoo_assert};
use crate::{data, fs};

pub type Vars = Map<String, Value>;

const PROMPT_VARS: &[&str] = &[
    "prompt",
    "user_prompt",
    "question",
    "query",
    "task",
    "request",
    "input",
    "message",
    "user_message",
    "user_input",
];

pub fn read(site: &Site, config: &Value, options: &Options) -> Result<Read, String> {
    let placed = |why: String| format!("{}: {why}", site.source);
    let (mut read, mut tests) = (Read::default(), Vec::new());
    for entry in items(config.get("tests").unwrap_or(if config.get("prompts").is_some() {
        &Value::Null
    } else {
        config
    })) {
        match entry.as_str().or_else(|| entry["path"].as_str()).map(|named| included(site, named)) {
            None => tests.push(Ok(entry.clone())),
            Some(Err(why)) => tests.push(Err(("tests", why))),
            Some(Ok(files)) => {
                for (file, value) in files {
                    tests.extend(items(&value).iter().cloned().map(Ok));
                    read.included.push(file);
                }
            }
        }
        if tests.len() > MAX_CASES {
            return Err(placed(format!("a file can have {MAX_CASES} cases at most; split it")));
        }
    }
    if !is_blank(&config["scenarios"]) {
        tests.push(Err(("scenarios", "they are not supported; list their tests under `tests`".to_owned())));
    }
    let defaults =
        resolved(site, &config["defaultTest"]).map_err(|why| placed(format!("defaultTest: {why}")))?;
    let template = template(site, &config["prompts"]);
    for (index, test) in tests.into_iter().enumerate() {
        let name = (index + 1).to_string();
        let room = MAX_CASES.saturating_sub(read.tasks.len());
        let expanded = test.and_then(|test| {
            Ok((variants(site, &defaults, &test, room).map_err(|why| ("vars", why))?, test))
        });
        let (variants, test) = match expanded {
            Ok(expanded) => expanded,
            Err((key, why)) => {
                let mut case = Case::new(site.clone(), "promptfoo", &name, String::new());
                case.block(key, why);
                read.tasks.push(case.finish());
                continue;
            }
        };
        for (number, vars) in variants.iter().enumerate() {
            let name = if variants.len() > 1 { format!("{name}.{}", number + 1) } else { name.clone() };
            // A template that pastes the skill in would give it to every arm.
            let has_skill = vars
                .values()
                .filter_map(Value::as_str)
                .any(|value| value.starts_with("file://") && value.ends_with(SKILL_FILE));
            let template = template.as_ref().filter(|_| !has_skill);
            let prompt = match (template, &options.prompt_var) {
                (Some(template), None) => fill(template, vars),
                (_, named) => prompt_var(vars, named.as_deref()),
            };
            site.tree.hold(prompt.as_ref().map_or(0, String::len)).map_err(placed)?;
            let about = site.about(test["metadata"]["skill"].as_str());
            let mut case = Case::new(about, "promptfoo", &name, prompt.clone().unwrap_or_default());
            if let Err(why) = prompt {
                case.block(
                    "prompt",
                    format_args!("{why}; name the variable that holds the prompt with --prompt-var"),
                );
            }
            if text(&config["description"]).is_some_and(|about| about.to_lowercase().contains("routing")) {
                case.task.tags.push("routing".to_owned());
            }
            if template.is_none() && config.get("prompts").is_some() {
                case.note_of_file(
                    "`prompts` is not one plain template without the skill in it, so each test's own variable is the prompt",
                );
            }
            describe(&mut case, &defaults, &test, vars);
            read.tasks.push(case.finish());
        }
    }
    Ok(read)
}

fn describe(case: &mut Case, defaults: &Value, test: &Value, vars: &Vars) {
    case.note("promptfoo's providers and code are not run: its tests go to the agent, so scores will differ from promptfoo's");
    case.task.measures = text(&test["description"]).unwrap_or_default();
    case.task.tags.extend(Keys::new(&test["metadata"]).labels(&["tags", "category", "type"]));
    let alone = test["options"]["disableDefaultAsserts"] == true;
    let transformed = [defaults, test].iter().any(|test| test["options"].get("transform").is_some());
    for (key, holder) in
        [("defaultTest.assert", defaults), ("assert", test)].into_iter().skip(usize::from(alone))
    {
        for (index, entry) in items(&holder["assert"]).iter().enumerate() {
            promptfoo_assert::add(case, &format!("{key}[{index}]"), entry, vars);
        }
        if holder.get("threshold").is_some() {
            case.note_of_file(
                "a test's `threshold` is not used; a trial scores the share of its checks that passed",
            );
        }
    }
    if transformed {
        case.note_of_file("`transform` is code and is not run; checks read the agent's reply as it is");
    }
}

/// The data files that a path or glob names.
fn included(site: &Site, named: &str) -> Result<Vec<(PathBuf, Value)>, String> {
    let named = named.trim_start_matches("file://").trim_start_matches("./");
    let mut names = vec![named.to_owned()];
    if let Some(wild) = named.find(['*', '{']) {
        let (start, rest) = named.split_at(named[..wild].rfind('/').map_or(0, |slash| slash + 1));
        let glob = globset::GlobBuilder::new(rest).literal_separator(true).build();
        let glob = glob
            .map_err(|error| format!("the glob `{named}` is not valid: {}", error.kind()))?
            .compile_matcher();
        let enter =
            |entry: &fs::Entry| !entry.path.ends_with("node_modules") && !entry.path.ends_with(".git");
        let entries =
            site.locate(&site.folder, start)?.into_iter().flat_map(|folder| fs::walk(&folder, enter));
        let found = entries.filter(|entry| !entry.kind.is_dir() && glob.is_match(&entry.relative));
        names = found.map(|entry| format!("{start}{}", entry.relative.display())).collect();
    }
    if names.is_empty() {
        return Err(format!("`{named}` names no file; add the tests"));
    }
    let read = |name: String| {
        if !is_data(Path::new(&name)) || name.contains("://") {
            return Err(format!(
                "`{name}` is not a YAML or JSON file, and no other kind is read; write it as one"
            ));
        }
        let value = data::parse(&name, site.text(&name)?.as_bytes())?;
        Ok((site.file(&name)?, value))
    };
    names.into_iter().map(read).collect()
}

/// A value, or the one in the file that it names.
fn resolved(site: &Site, value: &Value) -> Result<Value, String> {
    let Some(named) = value.as_str() else { return Ok(value.clone()) };
    Ok(included(site, named)?.pop().map(|(_, value)| value).unwrap_or_default())
}

/// The text of a `file://` value, or any other value as it is.
pub fn inlined(site: &Site, value: &str) -> Result<String, String> {
    let Some(named) = value.strip_prefix("file://") else { return Ok(value.to_owned()) };
    let file = named.split(':').next().unwrap_or(named);
    if [".js", ".cjs", ".mjs", ".ts", ".py", ".rb", ".sh"].iter().any(|end| file.ends_with(end)) {
        return Err(format!("`{named}` is code, which is not run"));
    } else if file.ends_with(SKILL_FILE) {
        return Err(format!("`{named}` is a skill, which only an arm may bring"));
    }
    site.text(named).map(|text| text.trim_end().to_owned())
}

/// Several prompts are promptfoo's way to have arms, and a list of messages is no single prompt.
fn template(site: &Site, prompts: &Value) -> Option<String> {
    let [prompt] = items(prompts) else { return None };
    let template =
        inlined(site, prompt.as_str().or(prompt["raw"].as_str()).or(prompt["id"].as_str())?).ok()?;
    let is_chat = template.trim_start().starts_with(['[', '-']) && template.contains("role");
    let is_path = !template.contains(char::is_whitespace) && !template.contains("{{");
    (!is_chat && !is_path && !template.contains("\n---\n")).then_some(template)
}

/// One set of variables for each combination of the items of those that are lists.
fn variants(site: &Site, defaults: &Value, test: &Value, room: usize) -> Result<Vec<Vars>, String> {
    let layers = [resolved(site, &defaults["vars"])?, resolved(site, &test["vars"])?];
    let vars: Vars = layers.iter().filter_map(Value::as_object).flat_map(Map::clone).collect();
    let expands = [defaults, test].iter().all(|test| test["options"]["disableVarExpansion"] != true);
    let size = layers.iter().map(|layer| layer.to_string().len()).sum::<usize>();
    let mut variants = vec![Vars::new()];
    for (name, value) in &vars {
        let list = value.as_array().filter(|list| expands && list.first().is_some_and(Value::is_string));
        let choices = list.map_or(std::slice::from_ref(value), Vec::as_slice);
        if variants.len() * choices.len() > room.min(1000) {
            return Err("its lists make more than 1000 cases; shorten them".to_owned());
        }
        site.tree.hold(variants.len() * choices.len() * size)?;
        let with = |vars: &Vars, choice: &Value| {
            vars.clone().into_iter().chain([(name.clone(), choice.clone())]).collect()
        };
        variants = variants.iter().flat_map(|vars| choices.iter().map(|choice| with(vars, choice))).collect();
    }
    for value in variants.iter_mut().flat_map(Vars::values_mut) {
        // One that cannot be read matters only where it is used, and `variable` says so there.
        if let Some(Ok(text)) =
            value.as_str().filter(|text| text.starts_with("file://")).map(|named| inlined(site, named))
        {
            *value = text.into();
        }
    }
    Ok(variants)
}

fn variable(vars: &Vars, path: &str) -> Result<String, String> {
    let mut names = path.split('.');
    let first = names.next().and_then(|name| vars.get(name));
    match names.fold(first, |value, name| value?.get(name)) {
        Some(Value::String(text)) if text.starts_with("file://") => {
            Err(format!("`{text}` is missing, is code, or is outside the repository"))
        }
        Some(Value::String(text)) => Ok(text.clone()),
        Some(other) => Ok(other.to_string()),
        None => Err(format!("the test has no variable `{path}`")),
    }
}

fn prompt_var(vars: &Vars, named: Option<&str>) -> Result<String, String> {
    let usual: Vec<&str> = vars
        .keys()
        .map(String::as_str)
        .filter(|name| vars.len() == 1 || PROMPT_VARS.contains(name))
        .collect();
    match (named, usual.as_slice()) {
        (Some(name), _) | (None, &[name]) => variable(vars, name),
        _ => Err(format!(
            "the prompt is not clear among the variables ({})",
            crate::text::some_of(&vars.keys().collect::<Vec<_>>())
        )),
    }
}

/// Fills in plain variables. The environment is not one of them.
pub fn fill(template: &str, vars: &Vars) -> Result<String, String> {
    static SLOT: LazyLock<Regex> =
        LazyLock::new(|| Regex::new(r"(?s)\{\{(.*?)\}\}|\{%").expect("a valid constant"));
    let (mut out, mut end) = (String::new(), 0);
    for found in SLOT.captures_iter(template) {
        let name =
            found.get(1).map(|name| name.as_str().trim()).filter(|name| !name.contains(['|', '(', ' ']));
        out += &template[end..found.get_match().start()];
        out += &variable(vars, name.ok_or("the template has logic or filters, which are not supported")?)?;
        end = found.get_match().end();
        if out.len() > data::MAX_BYTES {
            return Err("the filled template is over 8 MiB".to_owned());
        }
    }
    Ok(out + &template[end..])
}
