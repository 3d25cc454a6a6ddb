//! Why a request failed, in few words. The body of a refusal may repeat keys and tokens, so it is never shown.

use std::error::Error;
use std::io::{self, ErrorKind};

use rddql_expr::without_secrets;

/// None of these errors is of a kind that has its task tried again, because the request has had its retries.
pub(super) fn explained(error: object_store::Error) -> io::Error {
    use object_store::Error::{NotFound, PermissionDenied, Unauthenticated};
    let first: &dyn Error = &error;
    let cause = std::iter::successors(Some(first), |&error| error.source()).last().unwrap_or(first).to_string();
    let code = cause.split_once("<Code>").and_then(|(_, rest)| rest.split_once('<'));
    let code = code.map(|(code, _)| format!(" ({code})")).unwrap_or_default();
    let (kind, message) = match error {
        NotFound { .. } => (ErrorKind::NotFound, format!("there is nothing there{code}")),
        PermissionDenied { .. } | Unauthenticated { .. } => {
            (ErrorKind::PermissionDenied, format!("the server denied access{code}; check the keys or the link"))
        }
        _ => match cause.split_once("status code: ").and_then(|(_, rest)| rest.split(':').next()) {
            Some(status) => (ErrorKind::Other, format!("the server answered {status}{code}")),
            None => (ErrorKind::Other, without_secrets(cause.split('<').next().unwrap_or_default()).into()),
        },
    };
    io::Error::new(kind, message)
}
