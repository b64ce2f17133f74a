//! Expands the right-hand side of a formula into terms, in R's order.

use clinfit_core::MAX_PENALISED_COLUMNS;
use foldhash::{HashMap, HashSet};

use crate::{
    expr::{Expr, TimeFunction},
    spline::Knots,
    syntax::{Function, Node, NodeKind, Operator, SyntaxError},
};

/// Bounds the work of an expansion, in which many products can give the same term.
const MAX_EXPANSION_STEPS: usize = 2_000_000;

/// The role of a variable in a model.
#[derive(Debug, Clone)]
pub(crate) enum VariableRole {
    /// A covariate whose encoding follows from its column type.
    Plain,
    Factor,
    Spline(Knots),
    Offset,
    Strata,
    Cluster,
    Frailty,
    /// A `tt()` term: how its covariate is coded, and its function of time.
    Time(Box<Variable>, TimeFunction),
}

#[derive(Debug, Clone)]
pub(crate) struct Variable {
    pub(crate) name: String,
    pub(crate) expression: Expr,
    pub(crate) role: VariableRole,
}

impl Variable {
    pub(crate) fn is_covariate(&self) -> bool {
        matches!(self.role, VariableRole::Plain | VariableRole::Factor | VariableRole::Spline(_))
    }

    fn from_node(node: &Node) -> Result<Self, SyntaxError> {
        let create_variable = |node: &Node, role: VariableRole| {
            let node = match &node.kind {
                NodeKind::Call(Function::Factor, inner)
                    if !matches!(role, VariableRole::Offset) =>
                {
                    &inner[0]
                }
                _ => node,
            };
            let expression = Expr::from_node(node)?;
            if !node.any_node(&|node| matches!(node.kind, NodeKind::Name(_))) {
                let remedy = "Name a column; put its name in `backticks`, not quotes, if need be";
                return Err(SyntaxError::new(
                    node.offset,
                    format!("`{node}` references no column"),
                    remedy,
                ));
            }
            Ok(Self { name: node.display_name(), expression, role })
        };
        let NodeKind::Call(function, arguments) = &node.kind else {
            return create_variable(node, VariableRole::Plain);
        };
        let first = &arguments[0];
        match function {
            Function::Factor => create_variable(first, VariableRole::Factor),
            Function::Offset => create_variable(first, VariableRole::Offset),
            Function::Strata => create_variable(first, VariableRole::Strata),
            Function::Cluster => create_variable(first, VariableRole::Cluster),
            Function::Frailty => create_variable(first, VariableRole::Frailty),
            Function::Spline => {
                let knots = VariableRole::Spline(Knots::from_argument(arguments.get(1))?);
                let expression = Expr::from_node(first)?;
                Ok(Self { name: node.display_name(), expression, ..create_variable(first, knots)? })
            }
            Function::Time => {
                let covariate = Self::from_node(first.strip_parentheses())?;
                if !covariate.is_covariate() {
                    return Err(SyntaxError::new(
                        first.offset,
                        "tt() needs a covariate",
                        function.format_usage(),
                    ));
                }
                let time =
                    TimeFunction::try_from(Expr::from_node(&arguments[1])?).map_err(|error| {
                        SyntaxError::new(
                            arguments[1].offset,
                            error.problem().to_string(),
                            function.format_usage(),
                        )
                    })?;
                let name = time.format_term_name(&covariate.name);
                let expression = covariate.expression.clone();
                Ok(Self { name, expression, role: VariableRole::Time(Box::new(covariate), time) })
            }
            _ => create_variable(node, VariableRole::Plain),
        }
    }
}

/// The right-hand side, expanded.
#[derive(Debug, Clone, Default)]
pub(crate) struct Terms {
    /// The variables that the terms use, in order of first appearance.
    pub(crate) variables: Vec<Variable>,
    /// The variables of each term, as ascending indices. Main effects come first.
    pub(crate) terms: Vec<Vec<usize>>,
    pub(crate) intercept: bool,
    /// Variables that appear only in removed terms.
    pub(crate) removed: Vec<Variable>,
}

/// An insertion-ordered set of terms.
#[derive(Default, Clone)]
struct TermSet {
    ordered: Vec<Vec<usize>>,
    members: HashSet<Vec<usize>>,
}

struct TermExpander<'a> {
    /// The columns that `.` stands for, if the formula has one.
    dot_columns: Option<&'a [&'a str]>,
    variables: Vec<Variable>,
    index_by_key: HashMap<String, usize>,
    intercept: bool,
    step_count: usize,
}

impl Terms {
    pub(crate) fn from_node(
        node: &Node,
        dot_columns: Option<&[&str]>,
    ) -> Result<Self, SyntaxError> {
        let mut expander = TermExpander {
            dot_columns,
            variables: Vec::new(),
            index_by_key: HashMap::default(),
            intercept: true,
            step_count: 0,
        };
        let mut terms = expander.expand_node(node, true)?.ordered;
        terms.sort_by_key(Vec::len);
        let used_indices: HashSet<usize> = terms.iter().flatten().copied().collect();
        let mut result = Self { intercept: expander.intercept, ..Self::default() };
        let mut new_indices = Vec::new();
        for (index, variable) in expander.variables.into_iter().enumerate() {
            new_indices.push(result.variables.len());
            if used_indices.contains(&index) { &mut result.variables } else { &mut result.removed }
                .push(variable);
        }
        for index in terms.iter_mut().flatten() {
            *index = new_indices[*index];
        }
        result.terms = terms;
        result.validate_terms()?;
        Ok(result)
    }

    fn validate_terms(&self) -> Result<(), SyntaxError> {
        let get_offset = |variable: &Variable| variable.expression.node().offset;
        let mut names = HashSet::default();
        for term in &self.terms {
            let iter_variables = || term.iter().map(|&index| &self.variables[index]);
            let Some(special) = iter_variables().find(|variable| !variable.is_covariate()) else {
                if names.insert(iter_variables().map(|variable| &variable.name).collect::<Vec<_>>())
                {
                    continue;
                }
                let variable = &self.variables[term[0]];
                let problem = format!("`{}` is in the model twice", variable.name);
                return Err(SyntaxError::new(
                    get_offset(variable),
                    problem,
                    "Keep it with factor() or without",
                ));
            };
            if term.len() > 1 {
                let remedy = match special.role {
                    VariableRole::Strata => {
                        "For an effect in each stratum, write x:factor(s) + strata(s)"
                    }
                    _ => "Add it on its own with +",
                };
                let problem = format!(
                    "`{}` is not a covariate, so it cannot be in an interaction",
                    special.name
                );
                return Err(SyntaxError::new(get_offset(special), problem, remedy));
            }
        }
        let find_second = |has_role: fn(&VariableRole) -> bool| {
            self.variables.iter().filter(|variable| has_role(&variable.role)).nth(1)
        };
        match find_second(|role| matches!(role, VariableRole::Cluster))
            .or(find_second(|role| matches!(role, VariableRole::Frailty)))
        {
            Some(duplicate) => Err(SyntaxError::new(
                get_offset(duplicate),
                "a model has at most one cluster() and one frailty()",
                "Keep the outermost grouping",
            )),
            None => Ok(()),
        }
    }

    /// Whether the factor `variable` is coded by contrasts in `term`. By R's rule it is if an
    /// earlier term contains all the other variables of `term`.
    pub(crate) fn has_margin(&self, term: usize, variable: usize) -> bool {
        let iter_other_variables = || self.terms[term].iter().filter(|&&other| other != variable);
        // Strata have their own baselines, which contain the main effects of their variables.
        let is_stratifier = |&index: &usize| {
            let is_same = |other: &Variable| other.expression == self.variables[index].expression;
            self.variables
                .iter()
                .any(|other| matches!(other.role, VariableRole::Strata) && is_same(other))
        };
        iter_other_variables().all(is_stratifier)
            || self.terms[..term]
                .iter()
                .any(|earlier| iter_other_variables().all(|index| earlier.contains(index)))
    }
}

impl TermExpander<'_> {
    fn add_term(
        &mut self,
        set: &mut TermSet,
        term: Vec<usize>,
        offset: usize,
    ) -> Result<(), SyntaxError> {
        self.step_count += term.len();
        if set.members.insert(term.clone()) {
            set.ordered.push(term);
        }
        if set.ordered.len() > MAX_PENALISED_COLUMNS || self.step_count > MAX_EXPANSION_STEPS {
            let problem =
                format!("the formula expands past the limit of {MAX_PENALISED_COLUMNS} terms");
            return Err(SyntaxError::from_exceeded_limit(
                offset,
                problem,
                "Use fewer interactions",
            ));
        }
        Ok(())
    }

    fn add_variable(&mut self, set: &mut TermSet, node: &Node) -> Result<(), SyntaxError> {
        let variable = Variable::from_node(node)?;
        let role = match variable.role {
            VariableRole::Plain => "",
            VariableRole::Factor => "factor",
            VariableRole::Spline(_) | VariableRole::Time(..) => "call",
            VariableRole::Offset => "offset",
            VariableRole::Strata => "strata",
            VariableRole::Cluster => "cluster",
            VariableRole::Frailty => "frailty",
        };
        let key = format!("{role} {} {}", variable.name, variable.expression);
        let next_index = self.variables.len();
        let index = *self.index_by_key.entry(key).or_insert(next_index);
        if index == next_index {
            self.variables.push(variable);
        }
        self.add_term(set, vec![index], node.offset)
    }

    fn add_products(
        &mut self,
        set: &mut TermSet,
        left: &[Vec<usize>],
        right: &[Vec<usize>],
        offset: usize,
    ) -> Result<(), SyntaxError> {
        for a in left {
            for b in right {
                self.add_term(set, merge_variables([a, b]), offset)?;
            }
        }
        Ok(())
    }

    /// The terms of `node`. `is_adding` is false under a minus sign, where `1` removes the
    /// intercept.
    fn expand_node(&mut self, node: &Node, is_adding: bool) -> Result<TermSet, SyntaxError> {
        let mut set = TermSet::default();
        match &node.kind {
            NodeKind::Number(number) if *number == 0.0 || *number == 1.0 => {
                self.intercept = (*number == 1.0) == is_adding
            }
            NodeKind::Number(_) => {
                return Err(SyntaxError::new(
                    node.offset,
                    "a number is not a term",
                    ARITHMETIC_REMEDY,
                ));
            }
            NodeKind::Dot => {
                for &name in self.dot_columns.unwrap_or_default() {
                    self.add_variable(
                        &mut set,
                        &Node { kind: NodeKind::Name(name.into()), ..*node },
                    )?;
                }
            }
            NodeKind::Negate(inner) => self.remove_terms(&mut set, inner, is_adding)?,
            NodeKind::Group(inner) => match &inner.kind {
                NodeKind::Chain(first, rest) if rest[0].0 == Operator::Or && is_number(first) => {
                    let remedy = "For a random effect of a group, write frailty(id)";
                    return Err(SyntaxError::new(
                        node.offset,
                        "`(1 | group)` is not supported",
                        remedy,
                    ));
                }
                _ if is_condition(inner) => self.add_variable(&mut set, inner)?,
                _ => return self.expand_node(inner, is_adding),
            },
            _ if is_condition(node) => {
                let remedy = "Put it inside I(), as in I(age > 65)";
                return Err(SyntaxError::new(
                    node.offset,
                    "a condition is not a term by itself",
                    remedy,
                ));
            }
            NodeKind::Chain(first, rest) => {
                set = self.expand_node(first, is_adding)?;
                if is_number(first) && !matches!(rest[0].0, Operator::Add | Operator::Subtract) {
                    return Err(SyntaxError::new(
                        node.offset,
                        "a number is not a term",
                        ARITHMETIC_REMEDY,
                    ));
                }
                for (operator, right) in rest {
                    set = self.apply_operator(set, *operator, right, is_adding)?;
                }
            }
            NodeKind::Call(Function::Strata, arguments) => {
                for argument in arguments {
                    let kind = NodeKind::Call(Function::Strata, vec![argument.clone()]);
                    self.add_variable(&mut set, &Node { kind, ..*node })?;
                }
            }
            _ => self.add_variable(&mut set, node)?,
        }
        Ok(set)
    }

    fn remove_terms(
        &mut self,
        set: &mut TermSet,
        node: &Node,
        is_adding: bool,
    ) -> Result<(), SyntaxError> {
        let removed = self.expand_node(node, !is_adding)?;
        // R ignores the removal of an absent term, but `sbp - dbp` is usually meant as arithmetic.
        if self.dot_columns.is_none()
            && !removed.ordered.is_empty()
            && removed.members.is_disjoint(&set.members)
        {
            let problem = "a minus sign removes a term, but that term is not in the model";
            return Err(SyntaxError::new(node.offset, problem, ARITHMETIC_REMEDY));
        }
        if !removed.ordered.is_empty() {
            set.ordered.retain(|term| !removed.members.contains(term));
            for term in &removed.ordered {
                set.members.remove(term);
            }
        }
        Ok(())
    }

    fn apply_operator(
        &mut self,
        mut left: TermSet,
        operator: Operator,
        node: &Node,
        is_adding: bool,
    ) -> Result<TermSet, SyntaxError> {
        let offset = node.offset;
        match operator {
            Operator::Subtract => {
                return self.remove_terms(&mut left, node, is_adding).map(|()| left);
            }
            Operator::Power => return self.expand_power(left, node),
            Operator::Add => {}
            _ if is_number(node) => {
                return Err(SyntaxError::new(offset, "a number is not a term", ARITHMETIC_REMEDY));
            }
            _ => {}
        }
        let right = self.expand_node(node, is_adding)?.ordered;
        let left_terms = if operator == Operator::Add { Vec::new() } else { left.ordered.clone() };
        if let Operator::Interact | Operator::In = operator {
            left = TermSet::default();
        }
        if let Operator::Add | Operator::Multiply = operator {
            for term in &right {
                self.add_term(&mut left, term.clone(), offset)?;
            }
        }
        match operator {
            Operator::Divide => {
                self.add_products(&mut left, &[merge_variables(&left_terms)], &right, offset)
            }
            Operator::In => {
                self.add_products(&mut left, &left_terms, &[merge_variables(&right)], offset)
            }
            _ => self.add_products(&mut left, &left_terms, &right, offset),
        }?;
        Ok(left)
    }

    fn expand_power(&mut self, base: TermSet, exponent: &Node) -> Result<TermSet, SyntaxError> {
        // R expands `age^2` to `age`, but it is usually meant as arithmetic, so `base` must be a
        // sum.
        let is_sum = base.ordered.len() > 1
            || self.dot_columns.is_some_and(|dot_columns| dot_columns.len() < 2);
        let order = match exponent.strip_parentheses().kind {
            NodeKind::Number(order) if order >= 1.0 && order.fract() == 0.0 && is_sum => {
                order as usize
            }
            _ => {
                let problem = "among terms, ^ gives the interactions of a sum, as in (a + b + c)^2";
                return Err(SyntaxError::new(
                    exponent.offset,
                    problem,
                    "For a power, write I(age^2)",
                ));
            }
        };
        let mut result = base.clone();
        for _ in 1..order.min(base.ordered.len()) {
            let mut next = TermSet::default();
            self.add_products(&mut next, &base.ordered, &result.ordered, exponent.offset)?;
            result = next;
        }
        Ok(result)
    }
}

const ARITHMETIC_REMEDY: &str = "For arithmetic use I(), as in I(age/10) or I(a - b); put a name \
                                 that contains operators in `backticks`";

fn merge_variables<'a>(terms: impl IntoIterator<Item = &'a Vec<usize>>) -> Vec<usize> {
    let mut variables: Vec<usize> = terms.into_iter().flatten().copied().collect();
    variables.sort_unstable();
    variables.dedup();
    variables
}

fn is_number(node: &Node) -> bool {
    match &node.strip_parentheses().kind {
        NodeKind::Negate(inner) => is_number(inner),
        kind => matches!(kind, NodeKind::Number(_)),
    }
}

fn is_condition(node: &Node) -> bool {
    match &node.kind {
        NodeKind::Chain(_, rest) if rest[0].0 == Operator::In => {
            matches!(rest[0].1.kind, NodeKind::Call(Function::List, _))
        }
        NodeKind::Chain(_, rest) => rest[0].0.precedence() <= Operator::COMPARISON,
        kind => matches!(kind, NodeKind::Not(_)),
    }
}
