//! Parses a condition. `!` binds tightest, then comparisons, then `&&`, then `||`.

use globset::GlobBuilder;
use nom::{
    Parser,
    branch::alt,
    bytes::complete::{tag, take_till, take_while1},
    character::complete::{anychar, char, digit1, hex_digit1, multispace0, none_of, satisfy},
    combinator::{not, opt, recognize, value},
    error::{ErrorKind, ParseError},
    multi::{fold_many0, many0, separated_list1},
    number::complete::recognize_float,
    sequence::{delimited, preceded, terminated},
};

use super::{ANYWHERE, Builtin, Expression, Operand, Operator};
use crate::{
    diagnostics::{Error, Result},
    stages::parse_duration,
};

/// Keeps the parser's recursion far from the end of the stack.
const DEEPEST: usize = 64;

/// Units of sizes, in lower case. They are refused, since a field's own unit is unknown.
const SIZE_UNITS: [&str; 10] = ["b", "k", "kb", "kib", "m", "mb", "mib", "g", "gb", "gib"];

/// What was expected, and how many bytes from the end.
#[derive(Debug)]
struct Fault(usize, &'static str);

impl ParseError<&str> for Fault {
    fn from_error_kind(rest: &str, _: ErrorKind) -> Self {
        Self(rest.len(), "a field or a value")
    }

    fn append(_: &str, _: ErrorKind, inner: Self) -> Self {
        inner
    }
}

type Parsed<'a, T> = nom::IResult<&'a str, T, Fault>;

pub(super) fn parse(text: &str) -> Result<Expression> {
    let Fault(left, expected) = match any(text, 0) {
        Ok((_, expression)) if has_stray_element(&expression) => {
            return Err(Error::usage("`$element` has a value only inside `any`")
                .remedy("write it like: any(args, $element > 3)"));
        }
        Ok((rest, expression)) if rest.trim().is_empty() => return Ok(expression),
        Ok((rest, _)) => Fault(rest.trim_start().len(), "an operator such as ==, ~, && or ||"),
        Err(nom::Err::Error(fault) | nom::Err::Failure(fault)) => fault,
        Err(nom::Err::Incomplete(_)) => Fault(0, "more"),
    };
    let (before, rest) = text.split_at(text.len() - left);
    let found = if rest.is_empty() { "its end".to_owned() } else { format!("`{rest:.20}`") };
    let cause =
        format!("the condition needs {expected} at column {}, not {found}", before.chars().count() + 1);
    Err(Error::usage(cause).remedy(r#"write it like: pid == 42 && comm ~ "ssh*""#))
}

fn has_stray_element(expression: &Expression) -> bool {
    let is_element = |operand: &Operand| {
        let operand = if let Operand::Masked(value, _) = operand { value } else { operand };
        matches!(operand, Operand::Builtin(Builtin::Element))
    };
    match expression {
        Expression::Any(parts) | Expression::All(parts) => parts.iter().any(has_stray_element),
        Expression::Not(inner) => has_stray_element(inner),
        Expression::Truthy(operand) | Expression::Glob(operand, ..) => is_element(operand),
        Expression::Compare(left, _, right) => is_element(left) || is_element(right),
        Expression::OneElement(..) => false,
    }
}

fn fail<'a, T>(rest: &'a str, expected: &'static str) -> Parsed<'a, T> {
    Err(nom::Err::Failure(Fault(rest.trim_start().len(), expected)))
}

fn symbol<'a>(text: &'static str) -> impl Parser<&'a str, Output = &'a str, Error = Fault> {
    preceded(multispace0, tag(text))
}

fn keyword<'a>(word: &'static str) -> impl Parser<&'a str, Output = &'a str, Error = Fault> {
    terminated(symbol(word), not(satisfy(is_name_letter)))
}

fn is_name_letter(letter: char) -> bool {
    letter.is_alphanumeric() || letter == '_'
}

fn any(input: &str, depth: usize) -> Parsed<'_, Expression> {
    let all =
        separated_list1(alt((symbol("&&"), keyword("and"))), |it| unary(it, depth)).map(Expression::All);
    separated_list1(alt((symbol("||"), keyword("or"))), all).map(Expression::Any).parse(input)
}

fn unary(input: &str, depth: usize) -> Parsed<'_, Expression> {
    if depth > DEEPEST {
        fail(input, "less nesting")
    } else if let Ok((rest, _)) = alt((symbol("!"), keyword("not"))).parse(input) {
        unary(rest, depth + 1).map(|(rest, inner)| (rest, Expression::Not(Box::new(inner))))
    } else if let Ok((rest, _)) = symbol("(").parse(input) {
        closed(rest, depth)
    } else if let Ok((rest, _)) = (keyword("any"), symbol("(")).parse(input) {
        let (rest, list) = path(rest.trim_start()).or_else(|_| fail(rest, "the path of a list"))?;
        let (rest, _) = symbol(",").parse(rest).or_else(|_| fail(rest, "`,`"))?;
        closed(rest, depth).map(|(rest, test)| (rest, Expression::OneElement(list, Box::new(test))))
    } else {
        comparison(input)
    }
}

/// Parses a condition and the parenthesis that ends it.
fn closed(input: &str, depth: usize) -> Parsed<'_, Expression> {
    let (rest, inner) = any(input, depth + 1)?;
    symbol(")").parse(rest).map(|(rest, _)| (rest, inner)).or_else(|_| fail(rest, "`)`"))
}

fn comparison(input: &str) -> Parsed<'_, Expression> {
    if let Some((rest, nanos)) = span(input)
        && let Some((after, operator)) = operator(rest)
        && let Ok((rest, right)) = masked(after)
        && is_in_nanos(&right)
    {
        return Ok((rest, Expression::Compare(Operand::Integer(nanos), operator, right)));
    }
    let (rest, left) = masked(input)?;
    if let Ok((after, wanted)) =
        alt((value(false, symbol("!~")), value(true, alt((symbol("=~"), symbol("~")))))).parse(rest)
    {
        let (rest, Operand::Text(glob)) = operand(after)? else { return fail(after, "a glob in quotes") };
        let Ok(glob) = GlobBuilder::new(&glob).backslash_escape(true).build() else {
            return fail(after, "a valid glob");
        };
        return Ok((rest, Expression::Glob(left, glob.compile_matcher(), wanted)));
    }
    let Some((after, operator)) = operator(rest) else { return Ok((rest, Expression::Truthy(left))) };
    let (rest, right) = match span(after) {
        Some((rest, nanos)) if is_in_nanos(&left) => (rest, Operand::Integer(nanos)),
        _ if has_unit(after) => {
            return fail(
                after,
                "a number without a unit (only `$duration` and `$ns` take ns, us, ms, s, m, h or d)",
            );
        }
        _ => masked(after)?,
    };
    Ok((rest, Expression::Compare(left, operator, right)))
}

fn is_in_nanos(operand: &Operand) -> bool {
    matches!(operand, Operand::Builtin(Builtin::Duration | Builtin::Nanos))
}

/// Splits off a number that has letters right after it. Gives the rest, the whole word, and those letters.
fn number_with_letters(input: &str) -> Option<(&str, &str, &str)> {
    let input = input.trim_start();
    let digits = input.strip_prefix('-').unwrap_or(input);
    let letters = digits.trim_start_matches(|it: char| it.is_ascii_digit() || it == '.');
    let rest = letters.trim_start_matches(is_name_letter);
    let has_both = letters.len() < digits.len() && rest.len() < letters.len();
    has_both.then(|| (rest, &input[..input.len() - rest.len()], &letters[..letters.len() - rest.len()]))
}

/// Parses a span of time such as `1.5ms`, in nanoseconds.
fn span(input: &str) -> Option<(&str, i128)> {
    let (rest, word, _) = number_with_letters(input)?;
    Some((rest, parse_duration(word)?))
}

/// Whether `input` starts with a number and a unit, which would otherwise pass for the name of a field.
fn has_unit(input: &str) -> bool {
    let is_size = |(_, _, unit): (_, _, &str)| SIZE_UNITS.contains(&unit.to_lowercase().as_str());
    span(input).is_some() || number_with_letters(input).is_some_and(is_size)
}

fn operator(input: &str) -> Option<(&str, Operator)> {
    let operators = [
        ("==", Operator::Equal),
        ("!=", Operator::NotEqual),
        ("<=", Operator::AtMost),
        (">=", Operator::AtLeast),
        ("<", Operator::Less),
        (">", Operator::Greater),
        ("=", Operator::Equal),
    ];
    operators
        .into_iter()
        .find_map(|(text, operator)| Some((input.trim_start().strip_prefix(text)?, operator)))
}

/// Parses an operand, and the mask after it if there is one.
fn masked(input: &str) -> Parsed<'_, Operand> {
    let (rest, value) = operand(input)?;
    let Ok((after, _)) = terminated(symbol("&"), not(char('&'))).parse(rest) else {
        return Ok((rest, value));
    };
    match operand(after) {
        Ok((rest, Operand::Integer(mask))) => Ok((rest, Operand::Masked(Box::new(value), mask))),
        _ => fail(after, "a whole number as the mask, or && for `and`,"),
    }
}

fn operand(input: &str) -> Parsed<'_, Operand> {
    let builtins = (
        value(Builtin::Name, keyword("$name")),
        value(Builtin::Category, keyword("$category")),
        value(Builtin::Stream, keyword("$stream")),
        value(Builtin::Time, keyword("$time")),
        value(Builtin::Nanos, keyword("$ns")),
        value(Builtin::Duration, keyword("$duration")),
        value(Builtin::Element, keyword("$element")),
    );
    let mut operand = alt((
        alt((quoted('"'), quoted('\''))).map(Operand::Text),
        terminated(number, not(satisfy(is_name_letter))),
        value(Operand::Integer(1), keyword("true")),
        value(Operand::Integer(0), keyword("false")),
        preceded(tag("$element."), path).map(Operand::Field),
        alt(builtins).map(Operand::Builtin),
        path.map(Operand::Field),
    ));
    operand.parse(input.trim_start()).or_else(|_| fail(input, "a field, a number or a text in quotes"))
}

fn quoted<'a>(quote: char) -> impl Parser<&'a str, Output = String, Error = Fault> {
    let escaped = preceded(char('\\'), anychar).map(|letter| match letter {
        'n' => "\n".to_owned(),
        't' => "\t".to_owned(),
        '"' | '\'' | '\\' => letter.to_string(),
        // Left for the glob, in which `\*` is a star.
        _ => format!("\\{letter}"),
    });
    let letter = alt((escaped, none_of(if quote == '"' { "\"" } else { "'" }).map(String::from)));
    delimited(char(quote), fold_many0(letter, String::new, |text, more| text + &more), char(quote))
}

fn number(input: &str) -> Parsed<'_, Operand> {
    let hex =
        (opt(char('-')), preceded(alt((tag("0x"), tag("0X"))), hex_digit1)).map_opt(|(minus, digits)| {
            i128::from_str_radix(digits, 16)
                .ok()
                .map(|number| Operand::Integer(if minus.is_some() { -number } else { number }))
        });
    let decimal = recognize_float
        .map_opt(|text: &str| text.parse().map(Operand::Integer).or(text.parse().map(Operand::Float)).ok());
    alt((hex, decimal)).parse(input)
}

fn path(input: &str) -> Parsed<'_, String> {
    let name = || {
        alt((take_while1(is_name_letter), delimited(char('`'), take_till(|letter| letter == '`'), char('`'))))
    };
    let index = recognize((char('['), digit1, char(']'))).map(String::from);
    let step = alt((preceded(char('.'), name()).map(|name| format!(".{name}")), index));
    (opt(tag(ANYWHERE)), name(), many0(step))
        .map(|(start, first, steps): (_, &str, Vec<String>)| {
            [start.unwrap_or(""), first, &steps.concat()].concat()
        })
        .parse(input)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn mistakes_are_placed() {
        let cases = [
            ("a ==", "a field, a number or a text in quotes at column 5, not its end"),
            ("a == 1 &&", "at column 10, not its end"),
            ("(a == 1", "`)` at column 8"),
            ("é b", "an operator such as ==, ~, && or || at column 3, not `b`"),
            ("comm ~ ssh*", "a glob in quotes at column 8"),
            ("a & b", "a whole number as the mask, or && for `and`, at column 5"),
            ("any(a b)", "`,` at column 7"),
            ("a && $element > 1", "only inside `any`"),
            ("any(a, b", "`)` at column 9"),
            (&"any(a, ".repeat(100), "less nesting"),
            ("a == \"open", "at column 6"),
            (&"(".repeat(100), "less nesting"),
        ];
        for (text, part) in cases {
            let error = parse(text).unwrap_err().to_string();
            assert!(error.contains(part), "{text}: {error}");
        }
    }
}
