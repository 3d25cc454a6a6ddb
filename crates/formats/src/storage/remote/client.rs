//! The connections of this process, and the threads that serve them. Neither exists until a URL is used.

use std::collections::HashMap;
use std::ffi::OsString;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use itertools::Itertools;
use object_store::aws::{AmazonS3Builder, AmazonS3ConfigKey as Key};
use object_store::http::HttpBuilder;
use object_store::{ClientOptions, ObjectStore, RetryConfig};
use tokio::runtime::{Handle, Runtime};

use super::failure::explained;

const RETRIES: usize = 5;
/// The time after which no retry begins.
const RETRY_TIME: Duration = Duration::from_mins(3);
/// Clients are forgotten beyond this many, as each link has one of its own.
const MAX_CLIENTS: usize = 64;

struct Network {
    /// A forked process has the memory of its parent's network, but none of its threads.
    process: u32,
    runtime: Runtime,
    clients: HashMap<Setup, Arc<dyn ObjectStore>>,
}

/// A bucket or a link, and the variables that its client was made with.
type Setup = (String, Vec<(OsString, OsString)>);

fn with_network<R>(work: impl FnOnce(&mut Network) -> R) -> R {
    static NETWORK: Mutex<Option<Network>> = Mutex::new(None);
    let mut network = NETWORK.lock().expect("nothing panics with the lock");
    std::mem::forget(network.take_if(|network| network.process != std::process::id()));
    work(network.get_or_insert_with(|| {
        let runtime = tokio::runtime::Builder::new_multi_thread().thread_name("rddql-network").enable_all().build();
        Network { process: std::process::id(), runtime: runtime.expect("threads can start"), clients: HashMap::new() }
    }))
}

pub(super) fn runtime() -> Handle {
    with_network(|network| network.runtime.handle().clone())
}

/// Unlike Tokio's `block_on`, this may be called from a program's own asynchronous code.
pub(super) fn wait<F: Future>(future: F) -> F::Output {
    let runtime = runtime();
    let _entered = runtime.enter();
    futures_executor::block_on(tokio::task::coop::unconstrained(future))
}

pub(super) fn bucket(name: &str) -> io::Result<Arc<dyn ObjectStore>> {
    client(name, || {
        let mut builder = AmazonS3Builder::from_env().with_bucket_name(name).with_retry(retries());
        if !has_credentials(&builder) {
            builder = builder.with_skip_signature(true);
        }
        let endpoint = [Key::S3Endpoint, Key::Endpoint].iter().find_map(|key| builder.get_config_value(key));
        Ok(Arc::new(builder.with_allow_http(endpoint.is_some_and(|it| it.starts_with("http://"))).build()?))
    })
}

/// Left to itself, the library would ask the cloud's metadata address from any machine. That has to be asked for.
fn has_credentials(builder: &AmazonS3Builder) -> bool {
    let ways: [&[Key]; _] = [
        &[Key::AccessKeyId],
        &[Key::WebIdentityTokenFile, Key::RoleArn],
        &[Key::ContainerCredentialsRelativeUri],
        &[Key::ContainerCredentialsFullUri, Key::ContainerAuthorizationTokenFile],
    ];
    ways.iter().any(|keys| keys.iter().all(|key| builder.get_config_value(key).is_some()))
        || std::env::var("AWS_EC2_METADATA_DISABLED").is_ok_and(|value| value.eq_ignore_ascii_case("false"))
}

pub(super) fn web(url: &str) -> io::Result<Arc<dyn ObjectStore>> {
    client(url, || {
        // A whole file may take long, so only silence counts. An `https` link may not redirect to a plain one.
        let options = ClientOptions::new().with_timeout_disabled().with_read_timeout(Duration::from_secs(30));
        let options = options.with_allow_http(url.to_lowercase().starts_with("http://"));
        Ok(Arc::new(HttpBuilder::new().with_url(url).with_client_options(options).with_retry(retries()).build()?))
    })
}

fn client(
    name: &str,
    connect: impl FnOnce() -> object_store::Result<Arc<dyn ObjectStore>>,
) -> io::Result<Arc<dyn ObjectStore>> {
    let variables = std::env::vars_os().filter(|(variable, _)| variable.as_encoded_bytes().starts_with(b"AWS_"));
    let key = (name.to_string(), variables.collect_vec());
    with_network(|Network { clients, .. }| {
        if let Some(known) = clients.get(&key) {
            return Ok(known.clone());
        }
        if clients.len() == MAX_CLIENTS {
            clients.clear();
        }
        Ok(clients.entry(key).or_insert(connect().map_err(explained)?).clone())
    })
}

fn retries() -> RetryConfig {
    RetryConfig { max_retries: RETRIES, retry_timeout: RETRY_TIME, ..Default::default() }
}
