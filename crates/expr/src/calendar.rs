//! The proleptic Gregorian calendar, for every day that a `DATE` can hold.

use arrow::datatypes::IntervalMonthDayNano;

pub const MICROS_PER_SECOND: i64 = 1_000_000;
pub const MICROS_PER_MINUTE: i64 = 60 * MICROS_PER_SECOND;
pub const MICROS_PER_HOUR: i64 = 60 * MICROS_PER_MINUTE;
pub const MICROS_PER_DAY: i64 = 24 * MICROS_PER_HOUR;

/// The calendar repeats every 400 years. Counting years from March puts the leap day last.
const DAYS_PER_ERA: i64 = 146_097;
const DAYS_FROM_MARCH_OF_YEAR_0_TO_1970: i64 = 719_468;

/// A day of the calendar. Year 0 is 1 BC.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Date {
    pub year: i64,
    pub month: i64,
    pub day: i64,
}

impl Date {
    /// The date, if there is such a day.
    pub fn new(year: i64, month: i64, day: i64) -> Option<Self> {
        let date = Self { year, month, day };
        let exists = year.unsigned_abs() < 5_900_000 && (1..=12).contains(&month);
        (exists && (1..=date.days_in_month()).contains(&day)).then_some(date)
    }

    /// By Neri and Schneider's method: quarter days make centuries and years all equally long.
    #[inline(always)]
    pub fn from_days(days_since_1970: i64) -> Self {
        const ERAS_BEFORE_YEAR_0: i64 = 20_000;
        let days = days_since_1970 + DAYS_FROM_MARCH_OF_YEAR_0_TO_1970 + ERAS_BEFORE_YEAR_0 * DAYS_PER_ERA;
        let quarters = 4 * days as u64 + 3;
        let (century, in_century) = (quarters / DAYS_PER_ERA as u64, (quarters % DAYS_PER_ERA as u64) as u32 | 3);
        let (year, day_of_year) = (in_century / 1461, in_century % 1461 / 4);
        // The month from 3 to 14 is in the high half, and the part of it that has passed in the low one.
        let (month_and_day, is_next_year) = (2141 * day_of_year + 197_913, u32::from(day_of_year >= 306));
        Self {
            year: 100 * century as i64 + i64::from(year + is_next_year) - 400 * ERAS_BEFORE_YEAR_0,
            month: ((month_and_day >> 16) - 12 * is_next_year).into(),
            day: ((month_and_day & 0xffff) / 2141 + 1).into(),
        }
    }

    /// The days since 1970.
    pub fn days(self) -> i64 {
        let year = self.year - i64::from(self.month <= 2);
        let (era, year_of_era) = (year.div_euclid(400), year.rem_euclid(400));
        let day_of_year = (153 * ((self.month + 9) % 12) + 2) / 5 + self.day - 1;
        let day_of_era = year_of_era * 365 + year_of_era / 4 - year_of_era / 100 + day_of_year;
        era * DAYS_PER_ERA + day_of_era - DAYS_FROM_MARCH_OF_YEAR_0_TO_1970
    }

    pub fn days_in_month(self) -> i64 {
        match self.month {
            2 => 28 + i64::from(self.year % 4 == 0 && (self.year % 100 != 0 || self.year % 400 == 0)),
            4 | 6 | 9 | 11 => 30,
            _ => 31,
        }
    }

    /// The months since the start of year 0.
    pub fn months(self) -> i64 {
        self.year * 12 + self.month - 1
    }

    /// From 1 to 366.
    pub fn day_of_year(self) -> i64 {
        self.days() - Self { month: 1, day: 1, ..self }.days() + 1
    }

    /// The same day of another month, or that month's last.
    pub fn plus_months(self, months: i64) -> Self {
        let total = self.months() + months;
        let moved = Self { year: total.div_euclid(12), month: total.rem_euclid(12) + 1, ..self };
        Self { day: self.day.min(moved.days_in_month()), ..moved }
    }
}

/// The days since the last Monday.
#[inline(always)]
pub fn weekday(days_since_1970: i64) -> i64 {
    (days_since_1970 + 3).rem_euclid(7)
}

/// The ISO year and week. A week starts on Monday, and belongs to the year of its Thursday.
#[inline(always)]
pub fn iso_week(days_since_1970: i64) -> (i64, i64) {
    let thursday = Date::from_days(days_since_1970 - weekday(days_since_1970) + 3);
    (thursday.year, (thursday.day_of_year() + 6) / 7)
}

/// A time zone of the IANA database, which is built in.
pub struct Zone(jiff::tz::TimeZone);

impl Zone {
    pub fn named(name: &str) -> Option<Self> {
        jiff::tz::TimeZone::get(name).ok().filter(|zone| !zone.is_unknown()).map(Self)
    }

    /// What the zone's clocks show at an instant.
    pub fn to_local(&self, utc: i64) -> Option<i64> {
        let instant = jiff::Timestamp::from_second(utc.div_euclid(MICROS_PER_SECOND)).ok()?;
        Some(utc + i64::from(self.0.to_offset(instant).seconds()) * MICROS_PER_SECOND)
    }

    /// The instant at which the clocks show this. Of a time that they show twice or skip, the later reading.
    pub fn to_utc(&self, local: i64) -> Option<i64> {
        let shown = jiff::tz::Offset::UTC.to_datetime(jiff::Timestamp::from_microsecond(local).ok()?);
        Some(self.0.to_ambiguous_timestamp(shown).later().ok()?.as_microsecond())
    }
}

/// A timestamp moved by the months of an interval, then by its days and time. `None` if that is out of range.
pub fn add_interval(micros: i64, interval: IntervalMonthDayNano) -> Option<i64> {
    let (mut days, time) = (micros.div_euclid(MICROS_PER_DAY), micros.rem_euclid(MICROS_PER_DAY));
    if interval.months != 0 {
        days = Date::from_days(days).plus_months(interval.months.into()).days();
    }
    let midnight = i128::from(days + i64::from(interval.days)) * i128::from(MICROS_PER_DAY);
    (midnight + i128::from(time + interval.nanoseconds / 1000)).try_into().ok()
}

#[cfg(test)]
mod tests {
    use arrow::temporal_conversions::date32_to_datetime;
    use chrono::Datelike;

    use super::*;

    #[test]
    fn agrees_with_chrono() {
        for days in (-1_000_000..1_000_000).step_by(7).chain(-1000..1000) {
            let (ours, theirs) = (Date::from_days(days.into()), date32_to_datetime(days).unwrap());
            assert_eq!(Some(ours), Date::new(theirs.year().into(), theirs.month().into(), theirs.day().into()));
            assert_eq!(ours.days(), i64::from(days));
        }
    }
}
