//! A call to the judge at an OpenAI-compatible endpoint.

use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};
use ureq::http::Uri;
use ureq::tls::{PemItem, RootCerts, TlsConfig, parse_pem};

use super::{Failure, Response};
use crate::error::{Error, IoContext, Result, refuse};
use crate::plan::JudgeSettings;
use crate::process::Interrupts;
use crate::secret::MASK;
use crate::text::{one_line, without_lone_surrogates};
use crate::{console, fs};

const CHAT: &str = "/chat/completions";
const MAX_BODY_BYTES: u64 = 8 << 20;
const PROBE_TIMEOUT: Duration = Duration::from_secs(20);
/// Before each new try, when the server says that it is busy.
const PAUSES: [Duration; 2] = [Duration::from_secs(1), Duration::from_secs(4)];
const KEY_ADVICE: &str = "a key is sent only if this command has both --judge-url and --judge-key-env";

/// A key, and the one URL that the user named beside it.
#[derive(Clone)]
pub struct Key {
    pub url: String,
    pub value: String,
}

/// The base of an API, with no `/chat/completions`. It is stored, so it may hold no credential.
pub fn vet_url(text: &str) -> Result<String, &'static str> {
    let uri = text.parse::<Uri>().ok().filter(|uri| matches!(uri.scheme_str(), Some("http" | "https")));
    if uri.is_none_or(|uri| uri.host().is_none_or(str::is_empty)) {
        return Err("expected a URL such as http://127.0.0.1:8080/v1, or `agent`");
    } else if text.contains(['@', '?', '#']) {
        return Err("a URL with a user, a password or a query is not taken; name a key with --judge-key-env");
    }
    Ok(text.trim_end_matches('/').trim_end_matches(CHAT).to_owned())
}

#[derive(Clone)]
pub struct Endpoint {
    client: ureq::Agent,
    url: String,
    key: Option<String>,
    settings: JudgeSettings,
    /// Set once the server has shown that it takes no schema.
    no_schema: Arc<AtomicBool>,
}

impl Endpoint {
    pub async fn connect(
        url: &str,
        settings: &JudgeSettings,
        key: Option<Key>,
        interrupts: &Interrupts,
    ) -> Result<Endpoint> {
        let url = vet_url(url).or_else(|why| refuse!("the judge's URL: {why}"))?;
        let key = key.filter(|key| key.url == url).map(|key| key.value);
        let host = url.parse::<Uri>().ok().and_then(|uri| uri.host().map(String::from)).unwrap_or_default();
        let is_local = host == "localhost"
            || host.trim_matches(['[', ']']).parse().is_ok_and(|ip: IpAddr| ip.is_loopback());
        if key.is_some() && !is_local && !url.starts_with("https:") {
            console::warn(format_args!("the judge's key goes to {host} unencrypted; prefer https"));
        }
        let mut config = ureq::Agent::config_builder().http_status_as_error(false).max_redirects(0);
        if is_local {
            config = config.proxy(None);
        }
        if let Some(roots) = own_roots().filter(|_| url.starts_with("https:")) {
            config = config.tls_config(TlsConfig::builder().root_certs(roots?).build());
        }
        // A kept connection may have been closed during a long trial.
        let client = config.max_idle_connections(0).user_agent("pairtrial").build().new_agent();
        let endpoint = Endpoint { client, url, key, settings: settings.clone(), no_schema: Arc::default() };
        let url = &endpoint.url;
        // Not every server lists its models, so most answers will do.
        match endpoint.send("/models", None, PROBE_TIMEOUT, interrupts).await? {
            Err(error) => {
                refuse!("cannot reach the judge at {url} ({error}); start it, or correct --judge-url")
            }
            Ok((401, _)) => refuse!("the judge at {url} wants a valid key; {KEY_ADVICE}"),
            Ok((300..=399, _)) => {
                refuse!("the judge at {url} redirects, which is not followed; name the final URL")
            }
            Ok(_) => Ok(endpoint),
        }
    }

    /// The status and the body. The request has a thread of its own, so that an interrupt need not wait.
    async fn send(
        &self,
        path: &str,
        body: Option<String>,
        timeout: Duration,
        interrupts: &Interrupts,
    ) -> Result<Result<(u16, String), ureq::Error>> {
        let method = if body.is_some() { "POST" } else { "GET" };
        let mut request = ureq::http::Request::builder().method(method).uri(format!("{}{path}", self.url));
        if let Some(key) = &self.key {
            request = request.header("authorization", format!("Bearer {key}"));
        }
        let client = self.client.clone();
        let exchange = move || {
            let timeout = Some(timeout);
            let mut response = match body {
                Some(body) => {
                    let request = request.header("content-type", "application/json").body(body)?;
                    client.run(client.configure_request(request).timeout_global(timeout).build())
                }
                None => {
                    client.run(client.configure_request(request.body(())?).timeout_global(timeout).build())
                }
            }?;
            let bytes = response.body_mut().with_config().limit(MAX_BODY_BYTES).read_to_vec()?;
            Ok((response.status().as_u16(), String::from_utf8_lossy(&bytes).into_owned()))
        };
        let (sender, answer) = tokio::sync::oneshot::channel();
        std::thread::spawn(move || drop(sender.send(exchange())));
        tokio::select! {
            answer = answer => answer.map_err(|_| Error::Internal("the call to the judge broke".to_owned())),
            () = interrupts.reach(1) => Err(Error::Interrupted),
        }
    }

    pub(super) async fn ask(
        &self,
        (system, prompt): (&str, &str),
        schema: Value,
        interrupts: &Interrupts,
    ) -> Result<Response> {
        let timeout = Duration::from_secs(self.settings.timeout_seconds.into());
        let messages =
            json!([{ "role": "system", "content": system }, { "role": "user", "content": prompt }]);
        let (mut pauses, mut with_schema) = (PAUSES.into_iter(), !self.no_schema.load(Ordering::Relaxed));
        loop {
            // No temperature and no limit on tokens: some models refuse either.
            let mut body = json!({ "model": self.settings.model, "messages": messages });
            if with_schema {
                let shape = json!({ "name": "answers", "strict": true, "schema": schema });
                body["response_format"] = json!({ "type": "json_schema", "json_schema": shape });
            }
            let (status, body) = match self.send(CHAT, Some(body.to_string()), timeout, interrupts).await? {
                Ok(answer) => answer,
                Err(error) => {
                    let failure = match error {
                        ureq::Error::Timeout(_) => Failure::timed_out(timeout),
                        error => Failure::Service(format!("could not be reached ({error})")),
                    };
                    return Ok(Response { text: Err(failure), cost_usd: None });
                }
            };
            if matches!(status, 400 | 422) && with_schema {
                with_schema = false;
            } else if let (429 | 500.., Some(pause)) = (status, pauses.next()) {
                let _ = tokio::time::timeout(pause, interrupts.reach(1)).await;
            } else {
                self.no_schema.fetch_or(status == 200 && !with_schema, Ordering::Relaxed);
                return Ok(self.read(status, &body));
            }
        }
    }

    fn read(&self, status: u16, body: &str) -> Response {
        let json: Value = serde_json::from_str(&without_lone_surrogates(body)).unwrap_or_default();
        // A short key is a placeholder, and would be found in innocent text.
        let key = self.key.as_ref().filter(|key| key.len() >= 8);
        let redact = |text: &str| key.map_or_else(|| text.to_owned(), |key| text.replace(key, MASK));
        let said = one_line(&redact(json["error"]["message"].as_str().unwrap_or(body)), 200);
        let said = format!("answered with status {status} ({said})");
        let text = match (status, json["choices"][0]["message"]["content"].as_str()) {
            (200..=299, Some(text)) => Ok(redact(text)),
            (300..=399, _) => {
                Err(Failure::Fatal("redirects, which is not followed; name the final URL".to_owned()))
            }
            (401 | 403, _) => Err(Failure::Fatal(format!("{said}; {KEY_ADVICE}"))),
            (402 | 404 | 405, _) => {
                Err(Failure::Fatal(format!("{said}; check --judge-url and --judge-model")))
            }
            (408 | 429 | 500.., _) => Err(Failure::Service(said)),
            (400.., _) => {
                Err(Failure::Trial(format!("{said}; if the trial is too long, lower --judge-input-kb")))
            }
            _ => Err(Failure::Trial(format!("{said}, which is no chat completion"))),
        };
        let tokens = |name: &str| json["usage"][name].as_u64().map(|tokens| tokens as f64);
        let cost = || Some(self.settings.price?.of(tokens("prompt_tokens")?, tokens("completion_tokens")?));
        Response { text, cost_usd: if status >= 300 { Some(0.0) } else { cost() } }
    }
}

/// The certificates that `SSL_CERT_FILE` names, as behind a company's proxy.
fn own_roots() -> Option<Result<RootCerts>> {
    let path = std::env::var_os("SSL_CERT_FILE").filter(|path| !path.is_empty())?;
    let roots = |pem: Vec<u8>| {
        let certificates = parse_pem(&pem).filter_map(|item| match item {
            Ok(PemItem::Certificate(certificate)) => Some(certificate),
            _ => None,
        });
        RootCerts::new_with_certs(&certificates.collect::<Vec<_>>())
    };
    Some(fs::read(path.as_ref()).at("read", &path).map(roots).map_err(Error::into_input))
}
