//! Parses the `KEY=VALUE,...` of `-p`.

/// No parameter has more than one level.
const DEEPEST: usize = 16;

#[derive(Clone, Debug, PartialEq)]
pub enum Value {
    Bool(bool),
    Signed(i64),
    /// Written with a `+`.
    Unsigned(u64),
    Text(String),
    List(Vec<Value>),
    /// A null, a real number or a map, which no parameter takes.
    Other,
}

/// The error says what was expected, and where.
pub fn parse_params(text: &str) -> Result<Vec<(String, Value)>, String> {
    let mut parser = Parser { rest: text };
    let parsed = parser.params();
    let column = text[..text.len() - parser.rest.len()].chars().count() + 1;
    parsed.map_err(|expected| format!("column {column}: expected {expected}"))
}

type Parsed<T> = Result<T, &'static str>;

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn params(&mut self) -> Parsed<Vec<(String, Value)>> {
        let mut params = vec![self.member(0)?];
        while self.eat(',') {
            params.push(self.member(0)?);
        }
        if self.rest.is_empty() { Ok(params) } else { Err("`,`; put a text such as a path in double quotes") }
    }

    fn member(&mut self, depth: usize) -> Parsed<(String, Value)> {
        let key = self.word().ok_or("the name of a parameter")?;
        if !self.eat('=') {
            return Err("`=`");
        }
        Ok((key.to_owned(), self.value(depth)?))
    }

    fn value(&mut self, depth: usize) -> Parsed<Value> {
        if depth > DEEPEST {
            return Err("less nesting");
        }
        if self.eat('"') {
            return self.quoted().map(Value::Text);
        }
        if self.eat('[') {
            return self.series(']', |parser| parser.value(depth + 1)).map(Value::List);
        }
        if self.eat('{') {
            return self.series('}', |parser| parser.member(depth + 1)).map(|_| Value::Other);
        }
        Ok(match self.word() {
            Some("true" | "TRUE" | "yes" | "YES") => Value::Bool(true),
            Some("false" | "FALSE" | "no" | "NO") => Value::Bool(false),
            Some("null" | "NULL" | "nul") => Value::Other,
            Some(word) => Value::Text(word.to_owned()),
            None => return self.number(),
        })
    }

    /// Items with commas between them, and perhaps one after the last.
    fn series<T>(&mut self, close: char, item: impl Fn(&mut Self) -> Parsed<T>) -> Parsed<Vec<T>> {
        let mut items = Vec::new();
        while !self.eat(close) {
            items.push(item(self)?);
            if !self.eat(',') && !self.rest.starts_with(close) {
                return Err("`,` or a closing bracket");
            }
        }
        Ok(items)
    }

    fn number(&mut self) -> Parsed<Value> {
        let is_unsigned = self.eat('+');
        let is_negative = !is_unsigned && self.eat('-');
        self.skip_space();
        let start = self.rest;
        let digits = self.take_while(|it| it.is_ascii_alphanumeric() || ".+-".contains(it));
        let (radix, bare) = match digits.as_bytes() {
            [b'0', b'x' | b'X', ..] => (16, &digits[2..]),
            [b'0', b'b' | b'B', ..] => (2, &digits[2..]),
            [b'0', _, ..] => (8, &digits[1..]),
            _ => (10, digits),
        };
        let value = match u64::from_str_radix(bare, radix).ok().filter(|_| !bare.starts_with('+')) {
            Some(number) if is_unsigned => Some(Value::Unsigned(number)),
            Some(number) if is_negative => 0i64.checked_sub_unsigned(number).map(Value::Signed),
            Some(number) => number.try_into().ok().map(Value::Signed),
            None => {
                digits.parse::<f64>().ok().filter(|_| digits.contains(['.', 'e', 'E'])).map(|_| Value::Other)
            }
        };
        value.ok_or_else(|| {
            self.rest = start;
            "a number of 64 bits, a word, or a text in double quotes"
        })
    }

    /// What follows an opening quote.
    fn quoted(&mut self) -> Parsed<String> {
        let mut bytes = Vec::new();
        loop {
            bytes.extend(self.take_while(|it| it != '"' && it != '\\').bytes());
            if self.next_char()? == '"' {
                return String::from_utf8(bytes).map_err(|_| "a text in UTF-8");
            }
            let octal = self.rest.bytes().take(3).take_while(|byte| (b'0'..=b'7').contains(byte)).count();
            if let Ok(byte) = u16::from_str_radix(&self.rest[..octal], 8) {
                bytes.push(byte as u8);
                self.rest = &self.rest[octal..];
                continue;
            }
            let letter = match self.next_char()? {
                'n' => '\n',
                't' => '\t',
                'r' => '\r',
                'b' => '\x08',
                'f' => '\x0c',
                other => other,
            };
            bytes.extend(letter.encode_utf8(&mut [0; 4]).bytes());
        }
    }

    fn next_char(&mut self) -> Parsed<char> {
        let next = self.rest.chars().next().ok_or("a closing `\"`")?;
        self.rest = &self.rest[next.len_utf8()..];
        Ok(next)
    }

    fn word(&mut self) -> Option<&'a str> {
        self.skip_space();
        let is_word = self.rest.starts_with(|it: char| it.is_ascii_alphabetic() || it == '_');
        is_word.then(|| self.take_while(|it| it.is_ascii_alphanumeric() || "_-.:".contains(it)))
    }

    fn eat(&mut self, wanted: char) -> bool {
        self.skip_space();
        self.rest.strip_prefix(wanted).map(|rest| self.rest = rest).is_some()
    }

    fn skip_space(&mut self) {
        self.rest = self.rest.trim_ascii_start();
    }

    fn take_while(&mut self, belongs: impl Fn(char) -> bool) -> &'a str {
        let (taken, rest) = self.rest.split_at(self.rest.find(|it| !belongs(it)).unwrap_or(self.rest.len()));
        self.rest = rest;
        taken
    }
}

#[cfg(test)]
mod tests {
    use super::{Value::*, *};

    #[test]
    fn every_kind_of_value() {
        let text = |text: &str| Text(text.to_owned());
        let cases = [
            ("YES", Bool(true)),
            ("no", Bool(false)),
            ("-9223372036854775808", Signed(i64::MIN)),
            ("0x1F", Signed(31)),
            ("017", Signed(15)),
            ("+0b11", Unsigned(3)),
            ("+0", Unsigned(0)),
            ("-1.5e-3", Other),
            ("0.5", Other),
            ("nul", Other),
            ("{a=[1,],b={}}", Other),
            ("boot.log", text("boot.log")),
            (r#"" a,\"é\"\\\t\303\251""#, text(" a,\"é\"\\\té")),
            ("[ \"a\" , b ]", List(vec![text("a"), text("b")])),
        ];
        for (given, value) in cases {
            let wanted = vec![("x:y-z".to_owned(), value), ("n".to_owned(), Signed(1))];
            assert_eq!(parse_params(&format!(" x:y-z = {given} ,n=1 ")), Ok(wanted), "{given}");
        }
    }

    #[test]
    fn mistakes_say_where() {
        let cases = [
            ("", "column 1: expected the name"),
            ("a", "column 2: expected `=`"),
            ("a=1,", "column 5: expected the name"),
            ("path=a/b", "column 7: expected `,`"),
            ("path=/a", "column 6: expected a number"),
            ("a=9223372036854775808", "column 3: expected a number"),
            ("a=\"é", "column 5: expected a closing `\"`"),
            ("a=[1 2]", "column 6: expected `,` or"),
            ("a=[[[[[[[[[[[[[[[[[[[[", "column 20: expected less nesting"),
        ];
        for (given, start) in cases {
            let error = parse_params(given).unwrap_err();
            assert!(error.starts_with(start), "{given}: {error}");
        }
    }
}
