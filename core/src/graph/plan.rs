//! The picture of a graph that `--explain` prints.

use std::fmt::{self, Write};

use crate::diagnostics::printable;

/// The steps of a conversion, each after the steps that feed it.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan(Vec<Step>);

#[derive(Clone, Debug, PartialEq, Eq)]
struct Step {
    label: String,
    inputs: Vec<usize>,
}

impl Plan {
    /// Adds a step that is fed by the last one, if there is one.
    pub(crate) fn then(&mut self, label: impl Into<String>) {
        self.after(self.last(), label);
    }

    /// Adds a step that is fed by `inputs`.
    pub(crate) fn after(&mut self, inputs: impl IntoIterator<Item = usize>, label: impl Into<String>) {
        self.0.push(Step { label: label.into(), inputs: inputs.into_iter().collect() });
    }

    /// Adds the steps of another plan beside these.
    pub(crate) fn append(&mut self, other: Plan) {
        let base = self.0.len();
        other
            .0
            .into_iter()
            .for_each(|step| self.after(step.inputs.into_iter().map(|it| base + it), step.label));
    }

    pub(crate) fn last(&self) -> Option<usize> {
        self.0.len().checked_sub(1)
    }

    /// The plan as a Graphviz `digraph`.
    pub fn to_dot(&self) -> String {
        let mut dot = String::from("digraph tracebridge {\n  node [shape=box];\n");
        for (number, step) in self.0.iter().enumerate() {
            let label = printable(&step.label).replace('\\', "\\\\").replace('"', "\\\"");
            _ = writeln!(dot, "  step{number} [label=\"{label}\"];");
            step.inputs.iter().for_each(|input| _ = writeln!(dot, "  step{input} -> step{number};"));
        }
        dot + "}\n"
    }
}

impl fmt::Display for Plan {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (number, step) in self.0.iter().enumerate() {
            write!(out, "{:>2}. {}", number + 1, printable(&step.label))?;
            if !step.inputs.is_empty() && step.inputs != [number - 1] {
                let inputs: Vec<_> = step.inputs.iter().map(|input| (input + 1).to_string()).collect();
                write!(out, "  (from {})", inputs.join(", "))?;
            }
            writeln!(out)?;
        }
        Ok(())
    }
}
