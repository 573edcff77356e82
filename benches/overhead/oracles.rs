//! `--check-oracles` on twelve of the bundled tasks.

use serde_json::Value;

use crate::floor;
use crate::measure::{Sheet, cores, lab, run, rung, side_by_side};
use crate::support::{ROOT, contents};

const REPEATS: usize = 11;

pub fn measure(sheet: &mut Sheet) {
    let lab = lab();
    let files = contents(format!("{ROOT}/tasks").as_ref());
    let tasks: Vec<Value> =
        files[..12].iter().map(|(_, bytes)| serde_json::from_slice(bytes).unwrap()).collect();
    tasks.iter().for_each(|task| lab.add(task));
    let mut scripts = Vec::new();
    for task in &tasks {
        let bad = task["oracle"]["bad"].as_array().unwrap().iter().map(|mistake| &mistake["commands"]);
        scripts.extend(bad.chain([&task["oracle"]["good"]]).map(|lines| (task, lines)));
    }
    let bare = |_| {
        floor::time(&lab, &scripts, cores(), |bare, (task, lines)| {
            bare.script(&task["setup"], "");
            bare.script(lines, task["cwd"].as_str().unwrap());
        })
    };
    let check = |repeat: usize| {
        let mut command = lab.bare(&format!("--check-oracles --tasks-dir ../tasks --sandbox {}", rung()));
        run(&lab, command.env("XDG_CACHE_HOME", lab.path(&format!("cache-{repeat}"))), 0).seconds
    };
    let [bare, first] = side_by_side(REPEATS, [&bare, &check]);
    let again: Vec<f64> = (0..REPEATS).map(check).collect();
    sheet.ratio(
        &format!("Oracles, {} trajectories, over the bare scripts", scripts.len()),
        &first,
        &bare,
        Some(1.0),
    );
    sheet.ratio("  with nothing changed, over the first time", &again, &first, Some(0.05));
}
