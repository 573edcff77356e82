//! Named arms.

mod choosing;
mod running;

use serde_json::Value;

use crate::support::*;

const RULE: &str = "House rule: leave done behind.";
const TABLES: &str = r#"
[arm.cheap]
model = "small"
[arm.cheap-off]
model = "small"
plugin = false
[arm.guided]
plugin = false
instructions = "AGENTS.md"
"#;

/// The stand-in passes with the candidate's skill, or if it may read an instruction file that has the rule.
/// It takes `small` for an alias, and notes each call in `log`.
fn with_config(config: &str) -> Lab {
    let lab = Lab::with_prompt("Tidy up.");
    lab.write("repo/AGENTS.md", format!("\u{feff}{RULE}\r\n"));
    lab.write("repo/pairtrial.toml", config);
    let body = format!(
        r#"[[ $1 == --version ]] && exec '{ROOT}/tests/fixtures/fake-claude' --version
lab='{}' args=("$@") prompt=$(cat) rules=
while (($#)); do case $1 in --plugin-dir) plugin=$2 ;; --model) model=$2 ;; esac; shift; done
[[ -n $CLAUDE_CODE_DISABLE_CLAUDE_MDS ]] || rules=$(cat CLAUDE.md ../CLAUDE.md 2>/dev/null)
if [[ $rules == *CANARY* ]]; then
  echo "calibration $model" >> "$lab/log"
  [[ -e $lab/hang-$model ]] && prompt+=$'\nfake: run true\nfake: hang'
  [[ -e $lab/deaf-$model ]] && export CLAUDE_CODE_DISABLE_CLAUDE_MDS=1
else
  echo "trial $model" >> "$lab/log"
  {{ echo "${{args[*]}} $PWD"; env; }} >> "$lab/told"
  prompt+=$'\nfake: run git status --porcelain'
  if [[ $rules == *'{RULE}'* ]] || grep -qs '{SENTENCE}' "$plugin"/skills/*/SKILL.md; then prompt+=$'\nfake: run touch done'; fi
fi
exec '{ROOT}/tests/fixtures/fake-claude' "${{args[@]}}" --model "${{model/#small/claude-small-1}}" <<< "$prompt""#,
        lab.path("").display()
    );
    lab.script("agent", &body);
    lab
}

/// Those of a plan or an analysis, as `--compare` would have them.
fn pairs(json: &Value) -> String {
    let pair = |one: &Value| format!("{}:{}", one["arm"].as_str().unwrap(), one["against"].as_str().unwrap());
    json["comparisons"].as_array().unwrap().iter().map(pair).collect::<Vec<_>>().join(",")
}
