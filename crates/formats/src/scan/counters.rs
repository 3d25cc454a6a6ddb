//! What a scan read and what it avoided.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

macro_rules! counters {
    ($($variant:ident => $label:literal,)*) => {
        #[derive(Clone, Copy)]
        pub(crate) enum Counter {
            $($variant,)*
        }

        const LABELS: &[&str] = &[$($label,)*];
    };
}

counters! {
    FilesPruned => "files pruned",
    PartsPruned => "row groups pruned",
    PartsBloomFiltered => "row groups pruned by Bloom filters",
    PagesPruned => "pages pruned",
    FiltersProved => "filters proved by statistics",
    RowsScanned => "rows scanned",
    RowsFiltered => "rows dropped by filters",
    RowsKeyFiltered => "rows dropped by key filters",
    KeyFiltersOff => "key filters switched off",
    BytesRead => "bytes read",
    PagesRead => "pages read",
    PagesSkipped => "pages skipped",
    DictionariesRead => "dictionaries read",
    FallbackChunks => "chunks read through Arrow",
}

#[derive(Default)]
pub(crate) struct Counters([AtomicU64; LABELS.len()]);

impl Counters {
    pub fn add(&self, counter: Counter, amount: usize) {
        self.0[counter as usize].fetch_add(amount as u64, Relaxed);
    }

    pub fn report(&self) -> Vec<(&'static str, u64)> {
        let counts = LABELS.iter().zip(&self.0).map(|(&label, count)| (label, count.load(Relaxed)));
        counts.filter(|&(_, count)| count > 0).collect()
    }
}
