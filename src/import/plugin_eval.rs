//! The case folders of `claude plugin eval`.

use std::collections::BTreeSet;

use serde_json::{Map, Value};

use super::case::{Case, note_unread};
use super::keys::{Keys, front_matter, is_blank, items, text};
use super::rules::{self, Made, files, glob, judge, negated, run};
use super::scaffold;
use super::site::Site;
use crate::task::{Check, DEFAULT_CWD, FilesRule, OutsideRule, Rule, RunRule, Sourced, ToolMatch};
use crate::{data, fs};

pub const GRADERS: &[&str] = &["regex", "tool_used", "tool_order", "file_exists", "llm", "baseline"];
const DEFAULT_TURNS: u32 = 10;
const DEFAULT_SECONDS: u32 = 300;
const VOTES: u32 = 3;

pub fn read(site: &Site) -> Result<Sourced, String> {
    let placed = |why: String| format!("{}: {why}", site.source);
    let optional =
        |name: &str| site.path.join(name).exists().then(|| site.text(name)).transpose().map_err(placed);
    let settings = optional("case.yaml")?
        .map(|text| data::yaml(&text).map_err(|why| format!("{}/case.yaml: {why}", site.source)));
    let (settings, prompt) =
        (settings.transpose()?.unwrap_or_default(), optional("prompt.md")?.unwrap_or_default());
    let mut graders = Vec::new();
    let folder = site.locate(&site.path, "graders").map_err(placed)?;
    for entry in folder.iter().flat_map(|folder| fs::walk(folder, |_| false)) {
        let name = entry.relative.to_string_lossy();
        if name.ends_with(".md") && !name.starts_with('.') {
            graders.push((
                name.trim_end_matches(".md").to_owned(),
                site.text(&format!("graders/{name}")).map_err(placed)?,
            ));
        }
    }
    from_parts(site, &settings, &prompt, graders)
}

/// `graders` are the name and text of each file.
pub fn from_parts(
    site: &Site,
    settings: &Value,
    prompt: &str,
    graders: Vec<(String, String)>,
) -> Result<Sourced, String> {
    let (head, body) = front_matter(prompt);
    let head = head
        .map(data::yaml)
        .transpose()
        .map_err(|why| format!("{}/prompt.md: {why}", site.source))?
        .unwrap_or_default();
    let layers = [settings, &settings["context"], &settings["execution"], &head];
    let merged: Value = layers.into_iter().filter_map(Value::as_object).flat_map(Map::clone).collect();
    let keys = Keys::new(&merged);
    let folder = site.path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let inline = keys.text(&["prompt"]);
    let prompt = Some(body.trim().to_owned()).filter(|body| !body.is_empty()).or(inline).unwrap_or_default();
    let mut case = Case::new(site.clone(), "plugin-eval", &keys.text(&["name"]).unwrap_or(folder), prompt);
    if settings.is_object() && keys.get(&["schema_version"]).is_none() {
        case.note(
            "a case.yaml with no `schema_version` predates the published format; it is read all the same",
        );
    }
    case.task.tags = keys.labels(&["tags"]);
    case.task.measures = keys.text(&["description", "expected_outcome"]).unwrap_or_default();
    settings_of(&mut case, &keys);
    for (index, grader) in keys.get(&["graders"]).map(items).unwrap_or_default().iter().enumerate() {
        add(&mut case, &format!("graders[{index}]"), None, grader, "");
    }
    for (name, text) in graders {
        let (key, (head, body)) = (format!("graders/{name}.md"), front_matter(&text));
        if head.is_none() {
            case.note("a grader with no front matter is read as an `llm` grader");
        }
        match data::yaml(head.unwrap_or("type: llm")) {
            Ok(grader) => add(&mut case, &key, Some(name), &grader, body.trim()),
            Err(why) => case.assert(Some(name), &key, "unknown", Err(why)),
        }
    }
    keys.all(&["schema_version", "context", "execution"]);
    let unread: BTreeSet<String> = keys.unread().into_iter().map(String::from).collect();
    let (ours, unread): (BTreeSet<_>, _) = unread
        .into_iter()
        .partition(|key| ["runs", "model", "plugins", "allowed_tools"].contains(&key.as_str()));
    if !ours.is_empty() {
        case.note("a case's `runs`, `model`, `plugins` and `allowed_tools` are not used: the batch sets them, alike for every task");
    }
    let mut tasks = [case.finish()];
    note_unread(&mut tasks, site, &unread);
    let [sourced] = tasks;
    Ok(sourced)
}

fn settings_of(case: &mut Case, keys: &Keys) {
    case.set_timeout(
        "timeout_seconds",
        keys.count(&["timeout_seconds"]).map(|seconds| seconds.or(Some(DEFAULT_SECONDS))),
    );
    match keys.count(&["max_turns"]) {
        Ok(turns) => case.task.staging.max_turns = Some(turns.unwrap_or(DEFAULT_TURNS).max(1)),
        Err(why) => case.block("max_turns", why),
    }
    case.task.staging.system_prompt = keys.text(&["append_system_prompt"]);
    for (name, value) in keys.get(&["env"]).and_then(Value::as_object).into_iter().flatten() {
        let value = text(value).unwrap_or_default();
        if name.starts_with("EVAL_")
            && name.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'_')
            && !value.contains('\0')
        {
            case.task.staging.env.insert(name.clone(), value);
        } else {
            case.block(
                "env",
                format_args!("`{name}` cannot be set by a suite; only names that start with EVAL_ can"),
            );
        }
    }
    if keys.get(&["history_file"]).is_some() {
        case.block("history_file", "an earlier conversation is not supported; put it in the prompt");
    }
    let mocks = case.site.path.ancestors().take(2).map(|folder| folder.join("mocks"));
    if mocks.into_iter().any(|folder| folder.is_dir()) {
        case.block("mocks", "MCP mocks are not supported; run this case with `claude plugin eval`");
    }
    for folder in keys.texts(&["add_dirs"]).inspect_err(|why| case.block("add_dirs", why)).unwrap_or_default()
    {
        if let Err(why) = case.stage(&folder, &folder) {
            case.block("add_dirs", why);
        }
    }
    if let Some(Err(why)) = keys.text(&["scaffold_script"]).map(|script| scaffold::add(case, &script)) {
        case.block("scaffold_script", why);
    }
}

fn add(case: &mut Case, key: &str, file: Option<String>, grader: &Value, body: &str) {
    let keys = Keys::new(grader);
    let kind = keys.text(&["type"]).unwrap_or_else(|| "llm".to_owned());
    let made = rule(&case.site, &kind, &keys, body).and_then(|mut check| {
        match keys.text(&["arm"]).as_deref() {
            Some("with-only") => check.unscored = true,
            Some("both") => check.unscored = false,
            _ => {}
        }
        rules::weighted(check, keys.get(&["weight"]))
    });
    case.assert(keys.text(&["name"]).or(file), key, &kind, made);
}

fn rule(site: &Site, kind: &str, keys: &Keys, body: &str) -> Made {
    let target = keys.get(&["target", "focus"]).unwrap_or(&Value::Null);
    let file = target["path"].as_str();
    if target == "mock_calls" {
        return Err("MCP mocks are not supported; run this case with `claude plugin eval`".to_owned());
    }
    match kind {
        "regex" => {
            let source = keys.text(&["pattern"]).or_else(|| text(&body.into()));
            let mut search = rules::patterns(source.as_slice(), &keys.text(&["flags"]).unwrap_or_default())?;
            let how = keys.text(&["match"]).unwrap_or_else(|| "contains".to_owned());
            search.count = how.strip_prefix("count:").and_then(|count| count.trim().parse().ok());
            if search.count.is_none() && how != "contains" && how != "not_contains" {
                return Err(format!(
                    "`match: {how}` is not supported; use contains, not_contains or count:N"
                ));
            }
            let check = match (file, target.as_str()) {
                (Some(path), _) => files(FilesRule::FileContains { glob: glob(path)?, search }),
                (_, Some("trace")) => run(RunRule::Transcript { search }),
                (_, Some("files")) => {
                    files(FilesRule::CreatedNames { below: DEFAULT_CWD.to_owned(), search })
                }
                _ if target.is_null() || target == "last_message" => run(RunRule::Reply { search }),
                _ => {
                    return Err(format!(
                        "the target {target} is not supported; use last_message, trace, files or a file"
                    ));
                }
            };
            Ok(negated(check, how == "not_contains"))
        }
        "tool_used" => {
            let (call, min, max) = (tool(keys)?, keys.count(&["min"])?.unwrap_or(1), keys.count(&["max"])?);
            if max.is_some_and(|max| max < min) {
                return Err(format!(
                    "`max` is below `min`, which is {min}, so it could never pass; set `min`"
                ));
            }
            Ok(Check {
                unscored: call.tool.as_deref() == Some("Skill"),
                ..run(RunRule::ToolUsed { call, min, max })
            })
        }
        "tool_order" => {
            let side = |name: &str| match keys.get(&[name]) {
                Some(Value::String(tool)) => Ok(ToolMatch { tool: Some(tool.clone()), input: None }),
                Some(side) => tool(&Keys::new(side)),
                None => Err(format!("it has no `{name}`; add it")),
            };
            Ok(run(RunRule::ToolOrder { before: side("before")?, after: side("after")? }))
        }
        "file_exists" => {
            let glob = glob(&keys.text(&["path"]).ok_or("it names no file; add `path`")?)?;
            let check = files(FilesRule::FileCount { glob, min: 1, max: None, created: true });
            Ok(negated(check, keys.get(&["exists"]) == Some(&Value::Bool(false))))
        }
        "llm" | "baseline" => {
            let criteria = keys.get(&["criteria"]).filter(|criteria| !is_blank(criteria));
            let criteria = criteria.map(|criteria| text(criteria).unwrap_or_else(|| criteria.to_string()));
            let criteria =
                criteria.or_else(|| text(&body.into())).ok_or("it has nothing to judge; add `criteria`")?;
            let mut check = if kind == "baseline" {
                let saved = site.text(
                    &keys.text(&["baseline_file"]).ok_or("it names no transcript; add `baseline_file`")?,
                )?;
                judge(
                    format!(
                        "The trial meets these criteria at least as well as the saved transcript does: {criteria}"
                    ),
                    Some(saved),
                )
            } else {
                judge(criteria, file.map(|path| format!("This is about the content of the file {path}.")))
            };
            if let Rule::Outside(OutsideRule::Judge(criterion)) = &mut check.rule {
                criterion.votes = Some(VOTES);
            }
            Ok(check)
        }
        _ => Err(format!("the type `{kind}` is not supported; {}", crate::text::suggest(kind, GRADERS))),
    }
}

fn tool(keys: &Keys) -> Result<ToolMatch, String> {
    let input = keys.text(&["input_match"]).map(|source| rules::pattern(&source, "")).transpose()?;
    Ok(ToolMatch { tool: Some(keys.text(&["tool"]).ok_or("it names no tool; add `tool`")?), input })
}
