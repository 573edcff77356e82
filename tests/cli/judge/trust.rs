//! Keys, and batches that someone else made.

use super::*;

const KEY: &str = "made-up-judge-key";

#[test]
fn a_key_goes_only_to_the_url_named_beside_it_and_is_never_kept() {
    let lab = lab_with(&[], json!(["Fine"]));
    let endpoint = Endpoint::start(|_| Answer::Error(403, format!("{KEY} is wrong")));
    let keyed = |args: &str| lab.bare(args).env("OPENAI_API_KEY", KEY).finish();
    let ran = keyed(&format!(
        "run {} --samples 1 --jobs 1 {} --judge-key-env OPENAI_API_KEY",
        Lab::USUAL,
        endpoint.flags()
    ));
    let ran = ran.exits(3).says("[redacted] is wrong").says("--judge-key-env OPENAI_API_KEY");
    assert_eq!(endpoint.keys(), vec![Some(format!("Bearer {KEY}")); 2]);
    let stored =
        contents(&lab.path("")).into_iter().map(|(_, bytes)| String::from_utf8_lossy(&bytes).into_owned());
    assert!(!stored.chain([ran.stdout, ran.stderr]).any(|text| text.contains(KEY)));

    keyed("regrade ../out --judge-key-env OPENAI_API_KEY").exits(2);
    keyed("run --resume ../out --judge-key-env OPENAI_API_KEY").exits(2);
    keyed("regrade ../out").exits(3);
    assert_eq!(endpoint.keys(), [None, None]);
}

#[test]
fn a_redirect_is_not_followed() {
    let (lab, elsewhere) = (lab_with(&[], json!(["Fine"])), Endpoint::start(Request::fairly));
    let to = format!("{}/chat/completions", elsewhere.url());
    run(&lab, &Endpoint::start(move |_| Answer::Redirect(to.clone())), "").exits(3).says("redirects");
    assert!(elsewhere.keys().is_empty());
}

#[test]
fn a_regrade_of_a_copied_batch_uses_neither_its_url_nor_its_program() {
    let (lab, endpoint) = (lab_with(&[], json!(["Fine"])), Endpoint::start(Request::fairly));
    stand_in_judges(&lab);
    run(&lab, &endpoint, "").exits(0);
    lab.sh("cp -a ../out ../copy");
    endpoint.keys();
    let regrade = |more: &str| lab.bare(&format!("regrade ../copy {more}")).finish();
    regrade("").exits(0);
    regrade("--judge-votes 3").exits(2).says("name a judge with --judge-url");
    regrade("--judge-url agent").exits(2).says("--claude PATH");
    assert!(endpoint.keys().is_empty() && !lab.path("judged").exists());
    regrade(&format!("--judge-votes 3 --judge-url {}", endpoint.url())).exits(0);
    assert_eq!(endpoint.calls(), 4);
    lab.bare("--regrade --out ../copy --judge-url agent --judge-votes 1 --claude ../agent").finish().exits(0);
    assert_eq!(lab.read("judged").matches("'--tools' ''").count(), 2);
}
