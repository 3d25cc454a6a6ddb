//! Says why a column that looks like numbers or dates has stayed text, or the other way round.

use super::TextFiles;
use super::evidence::{Kinds, Verdict};
use super::shape::{Class, Shape, WORDS};

const CLASSES: [&str; WORDS] = ["dates or times", "numbers", "truth values"];

impl TextFiles {
    pub(super) fn why_text(&self, name: &str, shape: &Shape, is_unasked: bool) -> Option<String> {
        let is_amount = |text: &str| {
            let bare = text.trim_matches(|c: char| "$€£¥₹%() ".contains(c));
            bare != text.trim() && bare.replace([',', '.'], "").parse::<i64>().is_ok()
        };
        if let Some((_, text)) = shape.classes[WORDS].first.as_ref().filter(|it| !is_unasked && is_amount(&it.1)) {
            return Some(format!(
                "the column \"{name}\" is text, since values such as '{text}' have a unit; remove it with replace, then CAST"
            ));
        }
        let (usual, class) = shape.classes[..WORDS].iter().enumerate().max_by_key(|(_, class)| class.count)?;
        let others = || shape.classes.iter().enumerate().filter(|(other, _)| *other != usual).map(|(_, class)| class);
        let strays: u64 = others().map(|class| class.count).sum();
        let (example, stray) =
            (&class.first.as_ref()?.1, others().filter(|it| it.count > 0).min_by_key(|it| &it.first));
        // Postcodes of which some have a leading zero are text for good reason.
        let is_code =
            |stray: &Class| stray.first.as_ref().is_some_and(|(_, text)| text.bytes().all(|it| it.is_ascii_digit()));
        let are_few = class.count > 1 && (strays == 1 || strays * 10 <= class.count);
        if is_unasked && stray.is_some_and(|stray| is_code(stray) || !are_few) {
            return None;
        }
        let reason = match (shape.evidence.verdict(&self.spelling), stray) {
            (Verdict::Ambiguous(Kinds::DATES), _) => format!(
                "dates such as '{example}' are ambiguous; set dateformat = '%d/%m/%Y' for day first, or '%m/%d/%Y' for month first"
            )
            .replace("/%", &format!("{}%", example.chars().find(|c| !c.is_ascii_digit()).unwrap_or('/'))),
            (Verdict::Ambiguous(_), _) => "its numbers are ambiguous, with three digits after each comma or point; \
                set decimal_separator to '.' or ','"
                .into(),
            (_, Some(stray)) if class.count >= strays => {
                format!("{} is among its {}; set nullstr or types", self.cite(stray)?, CLASSES[usual])
            }
            (_, None) => format!("no type holds all its {} as they are spelt; set types, or use CAST", CLASSES[usual]),
            _ => return None,
        };
        Some(format!("the column \"{name}\" is text, since {reason}"))
    }

    /// `1,2` may be a list. Nothing is said of files whose delimiter goes with decimal commas.
    pub(super) fn why_numbers(&self, name: &str, shape: &Shape) -> Option<String> {
        let is_told = self.options.decimal_separator.is_some() || self.files.iter().all(|it| it.syntax.doubts_points());
        (!is_told && shape.evidence.has_unusual_marks(&self.spelling)).then(|| {
            format!(
                "the column \"{name}\" is read as numbers with a decimal comma or thousands separators; \
                 set decimal_separator to confirm that, or types to keep its text"
            )
        })
    }

    fn cite(&self, class: &Class) -> Option<String> {
        let (place, text) = class.first.as_ref()?;
        let file = &self.files[place.file].file;
        Some(format!("'{text}' on line {} of {}", file.line(place.offset).ok()?, file.stored.path.display()))
    }
}
