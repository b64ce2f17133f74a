//! A precedence-climbing parser, with R's operator precedence.

use clinfit_core::message;

use super::{
    error::SyntaxError,
    functions::{Function, create_unknown_function_error},
    lexer::{SpannedToken, Token, tokenise},
    node::{Node, NodeKind},
    operator::Operator,
};
use crate::value_format::parse_flag;

/// The maximum length of a formula or expression, in bytes.
pub const MAX_FORMULA_LENGTH: usize = 100_000;
/// The maximum nesting depth of parentheses, calls and operators.
pub const MAX_NESTING: usize = 100;

/// Parses `source` into its left-hand and right-hand sides.
pub(crate) fn parse_formula(source: &str) -> Result<(Node, Node), SyntaxError> {
    const SYNTAX_REMEDY: &str = "Write the outcome, then ~, then the terms: died ~ age + sex, or \
                                 Surv(time, status) ~ age + sex";
    let mut parser = Parser::new(source)?;
    if !parser.tokens.iter().any(|spanned| spanned.token == Token::Tilde) {
        parser.check_sas_response()?;
        let assignment = parser.tokens.iter().find(|spanned| spanned.token == Token::Assign);
        let offset = assignment.map_or(source.len(), |spanned| spanned.offset);
        return Err(SyntaxError::new(offset, "the formula has no ~", SYNTAX_REMEDY));
    }
    if *parser.peek_token(0) == Token::Tilde {
        return Err(SyntaxError::new(
            parser.current_offset(),
            "the formula has no outcome",
            SYNTAX_REMEDY,
        ));
    }
    parser.check_sas_response()?;
    let response = parser.parse_subexpression(0)?;
    parser.expect_token(&Token::Tilde, "~")?;
    let terms = parser.parse_subexpression(0)?;
    parser.expect_token(&Token::End, "an operator such as +")?;
    Ok((response, terms))
}

pub(crate) fn parse_expression(source: &str) -> Result<Node, SyntaxError> {
    let mut parser = Parser::new(source)?;
    let node = parser.parse_subexpression(0)?;
    parser.expect_token(&Token::End, "an operator")?;
    Ok(node)
}

struct Parser {
    tokens: Vec<SpannedToken>,
    next_index: usize,
    depth: usize,
}

impl Parser {
    fn new(source: &str) -> Result<Self, SyntaxError> {
        if source.len() > MAX_FORMULA_LENGTH {
            let problem = format!("the text is over the limit of {MAX_FORMULA_LENGTH} bytes");
            return Err(SyntaxError::from_exceeded_limit(
                MAX_FORMULA_LENGTH,
                problem,
                "Use . for all other columns",
            ));
        }
        Ok(Self { tokens: tokenise(source)?, next_index: 0, depth: 0 })
    }

    fn peek_token(&self, lookahead: usize) -> &Token {
        self.tokens.get(self.next_index + lookahead).map_or(&Token::End, |spanned| &spanned.token)
    }

    fn current_offset(&self) -> usize {
        self.tokens[self.next_index.min(self.tokens.len() - 1)].offset
    }

    fn consume_token(&mut self, token: &Token) -> bool {
        let is_match = self.peek_token(0) == token;
        self.next_index += usize::from(is_match);
        is_match
    }

    fn expect_token(&mut self, token: &Token, expected: &str) -> Result<(), SyntaxError> {
        if self.consume_token(token) {
            return Ok(());
        }
        let remedy = match self.peek_token(0) {
            Token::Word(_) | Token::Name(_) | Token::Number(_) => {
                "Join terms with +, and put a name that has spaces in `backticks`"
            }
            Token::Comma => "Join terms with +, and write decimals with a point",
            Token::Tilde => "A formula has one ~, between the outcome and the terms",
            _ => "Check that the parentheses match",
        };
        Err(SyntaxError::new(self.current_offset(), format!("expected {expected}"), remedy))
    }

    /// Rejects SAS's `time*status(0)`, with the equivalent `Surv()` call as the remedy.
    fn check_sas_response(&self) -> Result<(), SyntaxError> {
        let start = usize::from(
            matches!(self.peek_token(0), Token::Word(word) if word.eq_ignore_ascii_case("model")),
        );
        match [0, 1, 2, 3, 4].map(|lookahead| self.peek_token(start + lookahead)) {
            [
                Token::Word(time),
                Token::Operator(Operator::Multiply),
                Token::Word(status),
                Token::Open,
                Token::Number(censored),
            ] if Function::from_name(status).is_none() => Err(SyntaxError::new(
                self.current_offset(),
                "SAS's `time*status(value)` notation is not supported",
                format!("Write Surv({time}, {status} != {censored}) ~ and the terms, joined by +"),
            )),
            _ => Ok(()),
        }
    }

    fn peek_operator(&self) -> Option<Operator> {
        match self.peek_token(0) {
            Token::Operator(operator) => Some(*operator),
            Token::Assign => Some(Operator::Equal),
            Token::Word(word) if word.eq_ignore_ascii_case("and") => Some(Operator::And),
            Token::Word(word) if word.eq_ignore_ascii_case("or") => Some(Operator::Or),
            _ => None,
        }
    }

    /// Parses an expression whose operators have at least `min_precedence`.
    fn parse_subexpression(&mut self, min_precedence: u8) -> Result<Node, SyntaxError> {
        self.depth += 1;
        if self.depth > MAX_NESTING {
            let problem = format!("the nesting is over the limit of {MAX_NESTING} levels");
            return Err(SyntaxError::from_exceeded_limit(
                self.current_offset(),
                problem,
                "Compute the value in a column",
            ));
        }
        let mut node = self.parse_operand()?;
        while let Some(precedence) =
            self.peek_operator().map(Operator::precedence).filter(|&p| p >= min_precedence)
        {
            let mut rest = Vec::new();
            while let Some(operator) =
                self.peek_operator().filter(|next| next.precedence() == precedence)
            {
                if precedence == Operator::COMPARISON && !rest.is_empty() {
                    let remedy = "Join two comparisons with &, as in 18 <= age & age < 65";
                    return Err(SyntaxError::new(
                        self.current_offset(),
                        "comparisons cannot be chained",
                        remedy,
                    ));
                }
                self.next_index += 1;
                // Only `^` is right-associative.
                let right_precedence = precedence + u8::from(operator != Operator::Power);
                rest.push((operator, self.parse_subexpression(right_precedence)?));
            }
            node = Node { offset: node.offset, kind: NodeKind::Chain(Box::new(node), rest) };
        }
        self.depth -= 1;
        Ok(node)
    }

    fn parse_operand(&mut self) -> Result<Node, SyntaxError> {
        let token = self.peek_token(0).clone();
        let offset = self.current_offset();
        self.next_index += 1;
        let kind = match token {
            Token::Number(number) => NodeKind::Number(number),
            Token::Text(text) => NodeKind::Text(text),
            Token::Name(name) => NodeKind::Name(name),
            Token::Word(word) if self.consume_token(&Token::Open) => {
                self.parse_call(&word, offset)?
            }
            Token::Word(word) if word == "." => NodeKind::Dot,
            Token::Word(word) if word == "NA" => NodeKind::Missing,
            Token::Word(word) => parse_flag(&word).map_or(NodeKind::Name(word), NodeKind::Flag),
            Token::Operator(Operator::Add) => return self.parse_subexpression(Operator::SIGN),
            Token::Operator(Operator::Subtract) => {
                NodeKind::Negate(Box::new(self.parse_subexpression(Operator::SIGN)?))
            }
            Token::Not => NodeKind::Not(Box::new(self.parse_subexpression(Operator::NOT)?)),
            Token::Open => {
                let inner = self.parse_subexpression(0)?;
                self.expect_token(&Token::Close, "a closing parenthesis")?;
                NodeKind::Group(Box::new(inner))
            }
            _ => {
                let remedy = "Add the operand, or remove the preceding operator. A model with \
                              no terms is written ~ 1";
                return Err(SyntaxError::new(offset, "expected a column or value", remedy));
            }
        };
        Ok(Node { kind, offset })
    }

    fn parse_call(&mut self, name: &str, offset: usize) -> Result<NodeKind, SyntaxError> {
        let function =
            Function::from_name(name).ok_or_else(|| create_unknown_function_error(name, offset))?;
        let mut arguments = Vec::new();
        while !self.consume_token(&Token::Close) {
            if !arguments.is_empty() {
                self.expect_token(&Token::Comma, "a comma or a closing parenthesis")?;
            }
            let name = match (self.peek_token(0), self.peek_token(1)) {
                (Token::Word(name), Token::Assign) => Some(name.clone()),
                _ => None,
            };
            self.next_index += if name.is_some() { 2 } else { 0 };
            arguments.push((name, self.parse_subexpression(0)?));
        }
        let function = resolve_censoring_type(function, &mut arguments)?;
        Ok(NodeKind::Call(function, order_arguments(function, arguments, offset)?))
    }
}

/// Removes any argument `type` of `Surv()` from `arguments`, and returns the function it selects.
fn resolve_censoring_type(
    function: Function,
    arguments: &mut Vec<(Option<String>, Node)>,
) -> Result<Function, SyntaxError> {
    let index = arguments.iter().position(|(name, _)| name.as_deref() == Some("type"));
    let Some(index) = index.filter(|_| function == Function::Surv) else { return Ok(function) };
    let (_, node) = arguments.remove(index);
    let censoring_type = if let NodeKind::Text(text) = &node.kind { text.as_str() } else { "" };
    match (censoring_type, arguments.len()) {
        ("interval2", _) => Ok(Function::IntervalSurv),
        ("right", 2) | ("counting", 3) => Ok(Function::Surv),
        _ => Err(SyntaxError::new(
            node.offset,
            format!("Surv() takes no `type = {node}` here"),
            "For left or interval censoring, write Surv(left, right, type = \"interval2\"), and \
             leave an unknown end empty. Otherwise remove `type`",
        )),
    }
}

/// Checks the arity of the call at `offset`, and returns its `arguments` in parameter order.
fn order_arguments(
    function: Function,
    arguments: Vec<(Option<String>, Node)>,
    offset: usize,
) -> Result<Vec<Node>, SyntaxError> {
    let argument_count = arguments.len();
    let arity = function.arity();
    if !arity.contains(&argument_count) {
        let quantifier = if argument_count < *arity.start() { "few" } else { "many" };
        let problem =
            format!("{}() has too {quantifier} arguments ({argument_count})", function.name());
        return Err(SyntaxError::new(offset, problem, function.format_usage()));
    }
    let mut parameters: Vec<Option<Node>> = vec![None; argument_count];
    let mut positional_arguments = Vec::new();
    for (name, node) in arguments {
        let Some(name) = name else {
            positional_arguments.push(node);
            continue;
        };
        let index = function.find_parameter_index(&name, argument_count);
        let Some(parameter @ None) = index.and_then(|index| parameters.get_mut(index)) else {
            let problem = format!("{}() takes no argument `{name}` here", function.name());
            let remedy = message!("To compare, use ==. {}", function.format_usage());
            return Err(SyntaxError::new(node.offset, problem, remedy));
        };
        *parameter = Some(node);
    }
    let mut positional_arguments = positional_arguments.into_iter();
    let fill_parameter =
        |parameter: Option<Node>| parameter.or_else(|| positional_arguments.next());
    Ok(parameters.into_iter().filter_map(fill_parameter).collect())
}
