//! A terminal to run in, read through an emulator.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, Command};
use std::sync::{Arc, Mutex};

use nix::pty::{Winsize, openpty};

use crate::support::*;

pub struct Terminal {
    screen: Arc<Mutex<vt100::Parser>>,
    keyboard: File,
    pub child: Child,
}

impl Terminal {
    pub fn start(mut command: Command) -> Terminal {
        let pair = openpty(&Winsize { ws_row: 100, ws_col: 200, ws_xpixel: 0, ws_ypixel: 0 }, None).unwrap();
        let [rows, columns] = [100, 200].map(|size| size.try_into().unwrap());
        let screen = Arc::new(Mutex::new(vt100::Parser::new(rows, columns, 0)));
        let (keyboard, shared) = (File::from(pair.master), Arc::clone(&screen));
        let (mut line, mut bytes) = (keyboard.try_clone().unwrap(), [0; 4096]);
        std::thread::spawn(move || {
            while let Ok(n @ 1..) = line.read(&mut bytes) {
                shared.lock().unwrap().process(&bytes[..n]);
            }
        });
        let end = || pair.slave.try_clone().unwrap();
        command.env("TERM", "xterm").stdin(end()).stdout(end()).stderr(end());
        Terminal { screen, keyboard, child: command.spawn().unwrap() }
    }

    /// The screen, once it has all of `parts`.
    #[track_caller]
    pub fn shows(&self, parts: &[&str]) -> String {
        let mut text = String::new();
        wait_until(&format!("the screen has {parts:?}"), || {
            let parser = self.screen.lock().unwrap();
            text = parser.screen().rows(0, 200).map(|row| row.trim_end().to_owned() + "\n").collect();
            parts.iter().all(|part| text.contains(part))
        });
        text
    }

    pub fn press(&mut self, keys: &str) {
        self.keyboard.write_all(keys.as_bytes()).unwrap();
    }

    pub fn answer(mut self, keys: &str) -> Ran {
        self.shows(&["Start this batch? [y/N]"]);
        self.press(keys);
        self.child.finish()
    }

    /// An end of input would refuse any question.
    pub fn unattended(mut self) -> Ran {
        self.press("\x04");
        self.child.finish()
    }
}
