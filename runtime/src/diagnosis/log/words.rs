//! A log line as words and numbers, free of colour, case and punctuation.

/// Longer lines are binary noise, or many messages with no line ends between them.
const MAX_WORDS: usize = 4096;

pub struct Words(Vec<String>);

/// Where a pattern matched, and the words that stood for its `#` (a number) and `$` (any word).
pub struct Match<'a> {
    pub position: usize,
    captures: Vec<&'a str>,
    /// The word after the pattern.
    next: Option<&'a str>,
}

impl Words {
    pub fn of(line: &str) -> Self {
        let characters: Vec<char> = line.chars().collect();
        let mut words = vec![String::new()];
        for (position, character) in characters.iter().enumerate() {
            let Some(word) = words.last_mut() else { break };
            let after = &characters[position + 1..];
            let digits_after = after.iter().take(4).take_while(|c| c.is_ascii_digit());
            let in_number = !word.is_empty() && word.chars().rev().take(4).all(is_numeric);
            match (*character, digits_after.count()) {
                (',' | '\'' | '\u{a0}' | '\u{202f}', 3) if in_number => {}
                ('.', 1..) if in_number => word.push('.'),
                ('-', 1..) if word.is_empty() => word.push('-'),
                (letter, _) if letter.is_alphanumeric() || letter == '_' => word.push(letter),
                _ if word.is_empty() => {}
                _ if words.len() >= MAX_WORDS => break,
                _ => words.push(String::new()),
            }
        }
        words.retain(|word| !word.is_empty());
        Self(words)
    }

    /// The first place at or after the word `from` where `pattern` stands.
    pub fn find(&self, pattern: &str, from: usize) -> Option<Match<'_>> {
        (from..self.0.len()).find_map(|position| self.match_at(pattern, position))
    }

    fn match_at(&self, pattern: &str, position: usize) -> Option<Match<'_>> {
        let mut words = self.0[position..].iter().map(String::as_str);
        let mut captures = Vec::new();
        for wanted in pattern.split(' ') {
            let word = words.next()?;
            match wanted {
                "#" if number_in(word).is_none() => return None,
                "#" | "$" => captures.push(word),
                _ if wanted.eq_ignore_ascii_case(word) => {}
                _ => return None,
            }
        }
        Some(Match {
            position,
            captures,
            next: words.next(),
        })
    }
}

impl Match<'_> {
    pub fn word(&self, index: usize) -> String {
        self.captures.get(index).copied().unwrap_or("").to_owned()
    }

    /// A negative number comes back as the 32-bit `size_t` that it was.
    pub fn number(&self, index: usize) -> u64 {
        let value = self.captures.get(index).and_then(|word| number_in(word));
        value.map_or(0, |(value, _)| whole(value))
    }

    /// The last capture as a size, where a unit follows it. A number that ends the line may have
    /// lost digits, so it counts only where a figure that is too low does no harm.
    pub fn bytes(&self, may_be_low: bool) -> Option<u64> {
        let (value, attached) = number_in(self.captures.last()?)?;
        let unit = Some(attached).filter(|unit| !unit.is_empty()).or(self.next);
        let factor = match unit
            .or(may_be_low.then_some("bytes"))?
            .to_ascii_lowercase()
            .as_str()
        {
            "b" | "byte" | "bytes" if value.fract() == 0.0 => 1.0,
            "k" | "kb" | "kib" | "kbytes" => 1024.0,
            "mb" | "mib" => 1024.0 * 1024.0,
            _ => return None,
        };
        Some(whole(value * factor))
    }
}

fn is_numeric(character: char) -> bool {
    character.is_ascii_digit() || character == '.' || character == '-'
}

fn whole(value: f64) -> u64 {
    u64::from(value as i64 as u32)
}

/// The number that a word begins with, and the letters after it, as in `40KB` or `1f`.
fn number_in(word: &str) -> Option<(f64, &str)> {
    if let Some(digits) = word.strip_prefix("0x").or(word.strip_prefix("0X")) {
        return Some((u32::from_str_radix(digits, 16).ok()?.into(), ""));
    }
    let (digits, rest) = word.split_at(word.find(|c| !is_numeric(c)).unwrap_or(word.len()));
    let value: f64 = digits.parse().ok()?;
    (value.abs() <= f64::from(u32::MAX)).then_some((value, rest))
}

/// Drops terminal escapes, also where a viewer has spelled the escape character out.
pub fn without_colour(line: &str) -> String {
    let mut plain = String::with_capacity(line.len());
    let mut rest = line;
    while let Some((before, after)) = rest.split_once('[') {
        let parameters = after.trim_start_matches(|c: char| c.is_ascii_digit() || ";?".contains(c));
        let marker = [
            "\x1b", "^[", "^", "\\033", "\\x1b", "\\e", "\u{241b}", "ESC",
        ]
        .iter()
        .find_map(|marker| before.strip_suffix(marker));
        let is_bare_colour = parameters.starts_with('m')
            && after.starts_with(['0', '1', '3'])
            && !parameters.starts_with("ms]");
        match marker {
            Some(before) if after.starts_with('[') => {
                plain.push_str(before);
                rest = after;
            }
            _ if (marker.is_some()
                && parameters.starts_with(|c: char| c.is_ascii_alphabetic()))
                || is_bare_colour =>
            {
                plain.push_str(marker.unwrap_or(before));
                rest = &parameters[1..];
            }
            _ => {
                plain.push_str(before);
                plain.push('[');
                rest = after;
            }
        }
    }
    plain + rest
}
