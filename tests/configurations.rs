//! The ways to set up a session that must not change any answer.

use rddql::Session;
use rddql::rdd::Faults;

pub struct Configuration {
    pub name: &'static str,
    pub threads: usize,
    settings: &'static [&'static str],
    memory_limit: usize,
    faults: Option<Faults>,
}

const PLAIN: Configuration =
    Configuration { name: "three threads", threads: 3, settings: &[], memory_limit: usize::MAX, faults: None };

/// So few bytes that everything spills.
const TINY: usize = 1000;

/// The first is the plainest, which the others are compared with.
pub const CONFIGURATIONS: &[Configuration] = &[
    Configuration { name: "unoptimized", threads: 1, settings: &["optimizer = false"], ..PLAIN },
    Configuration { name: "one thread", threads: 1, ..PLAIN },
    PLAIN,
    Configuration { name: "partitioned joins", settings: &["join_strategy = 'partitioned'"], ..PLAIN },
    Configuration { name: "spilling", memory_limit: TINY, ..PLAIN },
    Configuration { name: "faults", memory_limit: TINY, faults: Some(Faults { seed: 1, probability: 0.05 }), ..PLAIN },
];

impl Configuration {
    pub fn session(&self) -> Session {
        let builder = Session::builder().threads(self.threads).memory_limit(self.memory_limit);
        let session = self.faults.into_iter().fold(builder, |builder, it| builder.inject_faults(it)).build().unwrap();
        for setting in self.settings {
            session.sql(&format!("SET {setting}")).unwrap();
        }
        session
    }
}
