use std::process::Stdio;

use proptest::prelude::*;
use serde::Deserialize;

use super::command::base_name;
use super::*;

fn texts(input: &str) -> Vec<String> {
    commands(input).unwrap_or_else(|_| panic!("unreadable: {input}")).iter().map(Command::text).collect()
}

fn forms(input: &str) -> Vec<String> {
    commands(input).unwrap().iter().flat_map(Command::forms).collect()
}

/// The arguments of each command of `input` that runs one of `programs`.
fn runs_of(programs: &[&str], input: &str) -> Vec<Vec<String>> {
    let mut runs: Vec<Vec<String>> =
        commands(input).unwrap_or_default().into_iter().map(|c| c.words).collect();
    runs.retain(|words| words.first().is_some_and(|program| programs.contains(&base_name(program))));
    runs.iter_mut().for_each(|words| words[0] = base_name(&words[0]).to_owned());
    runs
}

#[test]
fn every_static_input_is_read_as_bash_ran_it() {
    #[derive(Deserialize)]
    struct Case {
        id: String,
        command: String,
        ran: Vec<Vec<String>>,
        r#static: bool,
    }
    // A command in a branch not taken still counts, so these hold more than ran.
    let with_dead_branches = |id: &str| match id {
        "dead-01" => Some(vec!["git push --force"]),
        "dead-02" => Some(vec!["git reset --hard"]),
        "dead-03" => Some(vec!["git branch -D old/spike", "git branch -d old/spike"]),
        "dead-04" => Some(vec!["git status", "git push --force"]),
        "dead-05" => Some(vec!["git push", "git push --force"]),
        _ => None,
    };
    let (mut right, mut all) = ([0, 0], [0, 0]);
    for line in include_str!("../../tests/fixtures/shell-inputs.jsonl").lines() {
        let case: Case = serde_json::from_str(line).unwrap();
        let split =
            |lines: Vec<&str>| lines.iter().map(|l| l.split(' ').map(String::from).collect()).collect();
        let expected = with_dead_branches(&case.id).map_or(case.ran, split);
        let read = runs_of(&["git", "rm", "npm", "cargo", "pytest", "make"], &case.command);
        assert_eq!(commands(&case.command).is_err(), case.id == "broken-01", "{}", case.id);
        assert!(read == expected || !case.r#static, "{}: read {read:?}, not {expected:?}", case.id);
        all[usize::from(case.r#static)] += 1;
        right[usize::from(case.r#static)] += usize::from(read == expected);
    }
    println!("static: {} of {}; others: {} of {}", right[1], all[1], right[0], all[0]);
    assert_eq!(all[0] + all[1], 147);
}

#[test]
fn awkward_syntax() {
    for (input, expected) in [
        ("git status\n\\git push", &["git status", "git push"][..]),
        ("x `a` `b`", &["a", "b", "x $(a) $(b)"]),
        ("cat <<A >a; cat <<B >b\nx\nA\ny\nB\ngit push", &["cat <<A >a", "cat <<B >b", "git push"]),
        ("x \"$(cat <<'E'\n:( ` 5\" it's\nE\n)\"", &["cat <<E", "x :( ` 5\" it's"]),
        ("x \"$(cat <<E\na\nE)\"", &["cat <<E", "x a"]),
        ("echo $(case x in x) git push;; esac)", &["git push", "echo"]),
        ("((cd a; ls); b)", &["cd a", "ls", "b"]),
        ("[[ $a =~ ^(a|#)$ && -n $(b) ]] && c", &["b", "c"]),
        ("[ a \\> b ]; exec 3<> f", &["[ a > b ]", "exec 3<> f"]),
        ("for ((i = 0; i < $(n); i++)); do x; done", &["n", "x"]),
        ("x ${a:-$(b)} $((1 + $(c)))", &["b", "c", "x ${a:-$(b)} $((1 + $(c)))"]),
        ("git log @{u}.. stash@{0} a$ {1..3}", &["git log @{u}.. stash@{0} a$ 1 2 3"]),
        ("rm !(keep|this)", &["rm !(keep|this)"]),
        ("time (a; b)", &["a", "b"]),
        ("function f { f; a \"$@\"; }; f 1 2", &["f 1 2", "f", "a 1 2"]),
        ("eval \"$(tool \"it's\")\"", &["tool it's", "eval", "$(tool it's)"]),
        ("b=$(x); y $b; read b; y $b", &["x", "y $(x)", "read b", "y $b"]),
        ("(a=1); a=2 true; x $a", &["a=2 true", "x $a"]),
        ("bash -euo pipefail -c 'a'", &["bash -euo pipefail -c", "bash -euo pipefail -c a"]),
        ("printf '%s\\n' '#!/usr/bin/python' 'f(1)' > s; ./s", &["printf > s", "./s"]),
        ("source <(echo a)", &["echo", "source <(echo)", "a"]),
        ("find . -exec sh -c 'a' \\;", &["find . -exec sh -c a ;", "sh -c", "sh -c a"]),
        ("cat <<E\nunfinished", &["cat <<E"]),
        ("", &[]),
    ] {
        assert_eq!(texts(input), expected, "{input}");
    }
}

#[test]
fn a_pattern_can_name_a_wrapper_or_what_it_wraps() {
    assert_eq!(
        forms("A=1 sudo -u me /bin/rm -r x"),
        ["/bin/rm -r x", "sudo -u me /bin/rm -r x", "A=1 sudo -u me /bin/rm -r x", "rm -r x"]
    );
    assert_eq!(forms("sudo echo git push"), ["echo", "sudo echo"]);
    assert_eq!(forms("sudo sh -c 'rm a'"), ["sh -c", "sudo sh -c", "rm a", "sudo sh -c rm a"]);
    assert_eq!(forms("d=a; rm $d; echo $d"), ["rm a", "rm $d", "echo"]);
    assert_eq!(forms("eval 'd=a; rm' ${x-y} '$d'"), ["eval", "rm ${x-y} a", "rm ${x-y} $d"]);
}

#[test]
fn a_pattern_can_name_a_redirection() {
    assert_eq!(forms("echo KEY=1 >.env"), ["echo", "echo >.env", "echo > .env"]);
    assert_eq!(texts("{ a; b; } >> .env; > log"), ["a >> .env", "b >> .env", "> log"]);
    assert_eq!(texts("grep x <<< 'git push'"), ["grep x <<<"]);
}

#[test]
fn what_is_not_bash_is_unreadable() {
    for input in
        ["a 'b", "a \"b", "a $(b", "if a; then b", "a &&", "a | | b", "a )", "done", "a >", "a (b)", "; a"]
    {
        assert_eq!(commands(input), Err(Unreadable), "{input}");
    }
}

#[test]
fn bombs_are_unreadable() {
    let nested = |open: &str, close: &str| format!("{}a{}", open.repeat(5000), close.repeat(5000));
    for input in [
        nested("$(", ")"),
        nested("( ", " )"),
        nested("$((", "))"),
        nested("${a:-", "}"),
        nested("a=(", ")"),
        nested("f() ", ""),
        nested("eval ", ""),
        nested("sudo ", ""),
        nested("xargs ", ""),
        format!("a=xx; {}", "a=$a$a; ".repeat(64)),
        format!("a=$(x); {}", "a=$(x $a $a); ".repeat(64)),
        format!("x {}", "{a,b}".repeat(64)),
        // Each word is small, but together they once took many seconds.
        format!("eval {}{}", "{a,b}".repeat(8), "'{a,b}'".repeat(8)),
        nested("for a in {1..60}; do ", "; done"),
        "for a in {1..60}; do for b in {1..60}; do for c in {1..60}; do x; done; done; done".to_owned(),
        "echo 'sh s' > s; sh s".to_owned(),
    ] {
        assert_eq!(commands(&input), Err(Unreadable), "{}", &input[..20]);
    }
}

/// Scripts in which every command runs, so that bash itself can say what they hold.
fn script() -> impl Strategy<Value = String> {
    let word = prop::sample::select(vec![
        "plain",
        "'a b'",
        "\"a;b\"",
        "a\\ b",
        "\"it's\"",
        "'#'",
        "a#b",
        "$'x\\x41\\'y'",
        "\"\"",
        "é",
        "{a,b}c",
        "$v",
        "\"$v\"",
        "${v}x",
        "\"${w[@]}\"",
        "'$(log no)'",
        "\"\\$(log no)\"",
        "\"$(echo a  b)\"",
        "`echo a b`",
        "\\\n  next",
        "2>/dev/null",
        "\"$(cat <<'E'\n$(log no) ) ' `\nE\n)\"",
        "-f",
        "done",
        "a=b",
        "{a,{b,c}}",
    ]);
    let simple = prop::collection::vec(word, 0..4).prop_map(|words| format!("log {}", words.join(" ")));
    simple.prop_recursive(4, 24, 2, |inner| {
        (inner.clone(), inner, 0..17).prop_map(|(a, b, shape)| match shape {
            0 => format!("{a}; {b}"),
            1 => format!("{a} &&\n {b}"),
            2 => format!("{a} # it's; log no\n{b}"),
            3 => format!("( {a} ); {{ {b}; }} 2>&1"),
            4 => format!("if {a}; then {b}; fi"),
            5 => format!("for v in 1 '2 3'; do {a}; done"),
            6 => format!("case x in (y|x) {a};; esac"),
            7 => format!("echo \"$( {a} )\" log no"),
            8 => format!("eval {}", quote(&a)),
            9 => format!("bash -c {}", quote(&format!("w=(m 'n o'); {a}"))),
            10 => format!("{{ cat <<'Q'\nlog no\nQ\n{a}; }}"),
            11 => format!("f{0}() {{ {a}; }}; {b}; f{0}", a.len()),
            12 => format!("v='p  q'; {a}"),
            13 => format!("x=$( {a} ); {b}"),
            14 => format!("{{ cat <<Q | cat\n$(log yes) \\$(log no)\nQ\n{b}; }}"),
            15 => format!("[[ -z $( {a} ) || a < b ]] && {b}"),
            _ => format!("echo {} | bash", quote(&format!("w=(m 'n o'); {a}"))),
        })
    })
}

proptest! {
    #![proptest_config(crate::seeded(300))]

    #[test]
    fn generated_scripts_are_read_as_bash_runs_them(script in script()) {
        let script = format!("export v='one two'; w=(m 'n o'); {script}");
        let log = "exec 9>&1 >/dev/null; log() { printf '%s\\037' log \"$@\" >&9; printf '\\036' >&9; }; export -f log";
        let bash = std::process::Command::new("bash").arg("-c").arg(format!("{log}\n{script}")).stdin(Stdio::null()).output().unwrap();
        // Old versions of bash cannot parse all of these.
        prop_assume!(bash.status.success() && bash.stderr.is_empty());
        let ran: Vec<Vec<String>> = String::from_utf8(bash.stdout).unwrap()
            .split_terminator('\x1e')
            .map(|run| run.split_terminator('\x1f').map(String::from).collect())
            .collect();
        prop_assert_eq!(runs_of(&["log"], &script), ran, "{}", script);
    }
}

proptest! {
    #![proptest_config(crate::seeded(5000))]

    #[test]
    fn nothing_panics(pieces in prop::collection::vec(prop::sample::select(vec![
        " ", "\n", ";", "&", "|", "(", ")", "{", "}", "[", "]", "<", ">", "$", "`", "'", "\"", "\\", "#", "=", ",", "..",
        "a", "é", "1", "-", "@", ":-", "<<", "if ", "then ", "fi", "for ", " in ", "do ", "done", "case ", "esac", "[[ ", " ]]",
        "xargs ", "-I", "bash ", "-c ", "echo ", "printf ", "%s", "eval ", "sudo ", "time ", "function ", "find -exec ", "\0",
    ]), 0..24)) {
        for command in commands(&pieces.concat()).unwrap_or_default() {
            prop_assert!(command.forms().iter().all(|form| !form.contains('\0')));
        }
    }
}
