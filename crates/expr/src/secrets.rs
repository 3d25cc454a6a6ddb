//! A URL may carry a password, or a signature in its query. Neither is ever shown.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

/// The scheme, any user and password, the place, and any query.
static URL: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i-u:(https?://|s3://))([^/ '"]*@)?([^ '"?]*)(\?[^ '"]*)?"#).expect("the pattern is valid")
});

/// The text without the secrets of the URLs in it.
pub fn without_secrets(text: &str) -> Cow<'_, str> {
    replace_secrets(text, |_| String::new())
}

/// The text with a star for each character of a secret, so that the rest stays in its place.
pub fn with_secrets_masked(text: &str) -> Cow<'_, str> {
    replace_secrets(text, |secret| "*".repeat(secret.chars().count()))
}

fn replace_secrets(text: &str, replacement: impl Fn(&str) -> String) -> Cow<'_, str> {
    if !text.contains("://") {
        return text.into();
    }
    URL.replace_all(text, |url: &Captures| {
        let [user, query] = [2, 4].map(|part| url.get(part).map_or("", |part| part.as_str()));
        // On S3, a question mark is a wildcard.
        let query = if url[1].eq_ignore_ascii_case("s3://") { query.into() } else { replacement(query) };
        format!("{}{}{}{query}", &url[1], replacement(user), &url[3])
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passwords_and_queries_go_but_wildcards_stay() {
        let sql = "FROM 'https://me:pw@host/a@b.csv?sig=x', 's3://bucket/day?.csv' WHERE ?";
        assert_eq!(without_secrets(sql), "FROM 'https://host/a@b.csv', 's3://bucket/day?.csv' WHERE ?");
        assert_eq!(with_secrets_masked(sql), "FROM 'https://******host/a@b.csv******', 's3://bucket/day?.csv' WHERE ?");
    }
}
