//! Formulas in `x` and `y`, such as `sin(x^2 + y^2) / 2`.

pub enum Formula {
    Number(f32),
    X,
    Y,
    Call(&'static str, Box<Formula>),
    Binary(char, Box<[Formula; 2]>),
}

const FUNCTIONS: [&str; 8] = ["abs", "atan", "cos", "exp", "log", "sin", "sqrt", "tanh"];
const MOST_CHARACTERS: usize = 1000;

pub fn parse(text: &str) -> Result<Formula, String> {
    if text.len() > MOST_CHARACTERS {
        return Err(format!("a formula has at most {MOST_CHARACTERS} characters"));
    }
    let mut parser = Parser { rest: text.trim_start() };
    let formula = parser.binary(&["+-", "*/"])?;
    if parser.rest.is_empty() { Ok(formula) } else { Err(parser.expected("an operator")) }
}

struct Parser<'a> {
    rest: &'a str,
}

impl<'a> Parser<'a> {
    fn take(&mut self, length: usize) -> &'a str {
        let (taken, rest) = self.rest.split_at(length);
        self.rest = rest.trim_start();
        taken
    }

    fn eat(&mut self, choices: &str) -> Option<char> {
        self.rest.chars().next().filter(|&next| choices.contains(next)).inspect(|_| _ = self.take(1))
    }

    fn expected(&self, what: &str) -> String {
        format!("expected {what} at {}", if self.rest.is_empty() { "the end" } else { self.rest })
    }

    /// Operators that group to the left, the loosest first.
    fn binary(&mut self, levels: &[&str]) -> Result<Formula, String> {
        let Some((operators, tighter)) = levels.split_first() else { return self.power() };
        let mut left = self.binary(tighter)?;
        while let Some(operator) = self.eat(operators) {
            left = Formula::Binary(operator, Box::new([left, self.binary(tighter)?]));
        }
        Ok(left)
    }

    /// power = "-" power | atom ("^" power)?
    fn power(&mut self) -> Result<Formula, String> {
        if let Some(minus) = self.eat("-") {
            return Ok(Formula::Binary(minus, Box::new([Formula::Number(0.0), self.power()?])));
        }
        let left = self.atom()?;
        Ok(match self.eat("^") {
            Some(operator) => Formula::Binary(operator, Box::new([left, self.power()?])),
            None => left,
        })
    }

    /// atom = number | "x" | "y" | function? "(" formula ")"
    fn atom(&mut self) -> Result<Formula, String> {
        if self.eat("(").is_some() {
            let inner = self.binary(&["+-", "*/"])?;
            return self.eat(")").map(|_| inner).ok_or_else(|| self.expected("`)`"));
        }
        let unknown = self.expected(&format!("a number, x, y, or one of {}", FUNCTIONS.join(", ")));
        let word = self.take(self.rest.find(|c: char| !c.is_alphanumeric() && c != '.').unwrap_or(self.rest.len()));
        match (word, FUNCTIONS.into_iter().find(|&name| name == word)) {
            ("x", _) => Ok(Formula::X),
            ("y", _) => Ok(Formula::Y),
            (_, Some(name)) => Ok(Formula::Call(name, Box::new(self.atom()?))),
            _ => word.parse().map(Formula::Number).map_err(|_| unknown),
        }
    }
}
