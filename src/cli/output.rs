//! `--output`: a file that is written whole, and only where the user meant it.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use clap::ValueEnum;

use crate::error::{Error, IoContext, Result, refuse};
use crate::export::{is_report, may_be_report};
use crate::git::Repository;
use crate::plan::Plan;
use crate::{console, fs};

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    Text,
    Markdown,
    Html,
    Json,
    Csv,
    Junit,
    Github,
}

/// The format that a file's name asks for.
pub fn implied(file: Option<&Path>) -> Format {
    match file.and_then(Path::extension).unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("md" | "markdown") => Format::Markdown,
        Some("html" | "htm") => Format::Html,
        Some("json") => Format::Json,
        Some("csv") => Format::Csv,
        Some("xml") => Format::Junit,
        _ => Format::Text,
    }
}

pub struct Output<'a> {
    named: &'a Path,
    force: bool,
    /// The batch or search, and its plan.
    folder: &'a Path,
    plan: &'a Plan,
}

impl<'a> Output<'a> {
    /// Refuses now what it can, before the report is made.
    pub fn new(named: &'a Path, force: bool, folder: &'a Path, plan: &'a Plan) -> Result<Output<'a>> {
        let output = Output { named, force, folder, plan };
        output.vet_against_plugin(&output.place()?)?;
        Ok(output)
    }

    pub fn write(&self, text: &str) -> Result<()> {
        self.place()?.parent().map_or(Ok(()), fs::create_dir).map_err(Error::into_input)?;
        let place = self.place()?;
        let mode = place.symlink_metadata().map(|old| old.permissions());
        // Neither way follows a link that has appeared since.
        match self.force {
            true => fs::replace(&place, text.as_bytes(), false),
            false => fs::create(&place, text.as_bytes()),
        }
        .and_then(|()| mode.map_or(Ok(()), |mode| std::fs::set_permissions(&place, mode).at("write", &place)))
        .map_err(Error::into_input)
    }

    /// The real path, if it may be written.
    fn place(&self) -> Result<PathBuf> {
        let (named, shown) = (self.named, self.named.display());
        // The system's own, such as /tmp on macOS, and those on the way to where the user lives and works.
        let is_given = |link: &Path| {
            let mut places = ["HOME", "PWD"].into_iter().filter_map(std::env::var_os);
            link.is_absolute()
                && (link.iter().count() == 2 || places.any(|place| Path::new(&place).starts_with(link)))
        };
        if let Some(link) = named.ancestors().find(|path| path.is_symlink() && !is_given(path)) {
            refuse!(
                "--output {shown}: {} is a link, which is never followed; name the real path",
                link.display()
            );
        }
        let is_folder = named.file_name().is_none() || named.as_os_str().as_encoded_bytes().ends_with(b"/");
        // Only its folder is resolved, or `new/../link` would be followed.
        let absolute = std::path::absolute(named).at("write", named).map_err(Error::into_input)?;
        let place =
            fs::resolve(absolute.parent().unwrap_or(&absolute))?.join(named.file_name().unwrap_or_default());
        if place.starts_with(self.folder) {
            refuse!(
                "--output {shown} is inside the batch, whose files are its evidence; name a file outside it"
            );
        }
        match place.symlink_metadata() {
            Ok(found) if found.is_symlink() => {
                refuse!("--output {shown} is a link, which is never followed; name the real path")
            }
            Ok(found) if !found.is_file() => refuse!("--output {shown} is not a regular file; name one"),
            _ if is_folder => refuse!("--output {shown} names a folder; name a file in it"),
            Ok(_) if !self.force => refuse!("--output {shown} already exists; add --force to replace it"),
            Err(error) if error.kind() != ErrorKind::NotFound => {
                Err(error).at("write", named).map_err(Error::into_input)
            }
            _ => Ok(place),
        }
    }

    /// The files under test must not be replaced, nor joined by one that would show the agent its checks.
    fn vet_against_plugin(&self, place: &Path) -> Result<()> {
        let shown = self.named.display();
        let Some(root) = self.plan.repo.as_ref().filter(|root| place.starts_with(root)) else {
            return Ok(());
        };
        let mut folders = place.ancestors().take_while(|folder| folder.starts_with(root));
        let in_skill = folders.any(|folder| folder.join("SKILL.md").is_file());
        if in_skill && fs::read_up_to(place, 4096).is_ok_and(|old| !old.is_empty() && !is_report(&old)) {
            refuse!("--output {shown} is a file of a skill, and no report; name another");
        }
        if !may_be_report(place) && !(Repository { root: root.clone() }).ignores(place)? {
            console::warn(format_args!(
                "{shown} is not named like a report, so the next candidate may have it; rename it, or have git ignore it"
            ));
        }
        Ok(())
    }
}
