//! The ways to set up a session that must not change any answer.

use rddql::Session;

pub struct Configuration {
    pub name: &'static str,
    pub threads: usize,
    pub settings: &'static [&'static str],
}

/// The first is the plainest, which the others are compared with.
pub const CONFIGURATIONS: &[Configuration] = &[
    Configuration { name: "unoptimized", threads: 1, settings: &["optimizer = false"] },
    Configuration { name: "one thread", threads: 1, settings: &[] },
    Configuration { name: "three threads", threads: 3, settings: &[] },
    Configuration { name: "partitioned joins", threads: 3, settings: &["join_strategy = 'partitioned'"] },
];

impl Configuration {
    pub fn session(&self) -> Session {
        let session = Session::builder().threads(self.threads).build().unwrap();
        for setting in self.settings {
            session.sql(&format!("SET {setting}")).unwrap();
        }
        session
    }
}
