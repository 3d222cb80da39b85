//! An image's values. They stay as the host packed them until they are asked for.

use std::borrow::Cow;
use std::cell::OnceCell;

use super::form::{Form, Misfit};
use super::table::Table;
use crate::{Cell, Cells, ImageWriter, Value};

/// Its methods take the table that it is shown in, and indexes into that table's columns.
#[derive(Clone)]
pub(super) struct Values {
    /// The input's cells. They are a copy, so that a row which is kept holds no more than itself.
    packed: Box<[u8]>,
    /// Whether a column that has no cell there is absent, or else null.
    is_partial: bool,
    /// One for each column, from when any is first used.
    slots: OnceCell<Box<[Slot]>>,
    /// How many columns were set.
    pub sets: usize,
}

#[derive(Clone, Default)]
struct Slot {
    /// Where its cell begins in `packed`.
    at: Option<usize>,
    value: OnceCell<Value>,
    is_set: bool,
}

impl Values {
    #[inline]
    pub fn new(cells: Cells<'_>, is_partial: bool) -> Self {
        Self { packed: cells.0.into(), is_partial, slots: OnceCell::new(), sets: 0 }
    }

    pub fn get(&self, table: &Table, index: usize) -> &Value {
        let slot = &self.slots(table)[index];
        slot.value.get_or_init(|| table.forms[index].input.decode(self.cell(slot)))
    }

    /// As `get`, but it keeps no copy.
    pub fn peek(&self, table: &Table, index: usize) -> Cow<'_, Value> {
        let slot = &self.slots(table)[index];
        slot.value.get().map_or_else(|| Cow::Owned(table.forms[index].input.decode(self.cell(slot))), Cow::Borrowed)
    }

    /// The text in place, if the value is a [`Value::Text`] that was never decoded.
    pub fn text(&self, table: &Table, index: usize) -> Option<&str> {
        let slot = &self.slots(table)[index];
        let is_text = matches!(table.forms[index].input, Form::Text | Form::Other) && slot.value.get().is_none();
        str::from_utf8(is_text.then(|| self.cell(slot).bytes())??).ok()
    }

    pub fn set(&mut self, table: &Table, index: usize, value: Value) {
        self.slots(table);
        if let Some(slots) = self.slots.get_mut() {
            self.sets += usize::from(!slots[index].is_set);
            slots[index] = Slot { at: None, value: value.into(), is_set: true };
        }
    }

    /// Moves a value out. The column is not to be read again.
    pub fn take(&mut self, table: &Table, index: usize) -> Value {
        let known = self.slots.get_mut().and_then(|slots| slots[index].value.take());
        known.unwrap_or_else(|| self.peek(table, index).into_owned())
    }

    /// The columns that were set.
    pub fn edited(&self) -> impl Iterator<Item = usize> {
        let slots = self.slots.get().filter(|_| self.sets > 0).map_or(&[][..], |slots| slots);
        slots.iter().enumerate().filter(|(_, slot)| slot.is_set).map(|(index, _)| index)
    }

    /// Writes the table's own columns. A value that was neither set nor retyped goes as it came.
    pub fn write(&self, table: &Table, image: &mut ImageWriter<'_>) -> Result<(), Misfit> {
        if self.sets == 0 && table.is_as_input {
            image.push_all(Cells(&self.packed));
            return Ok(());
        }
        for (index, (slot, forms)) in self.slots(table).iter().zip(&table.forms).take(table.width).enumerate() {
            if slot.is_set || forms.input != forms.output {
                forms.output.encode(&self.peek(table, index), image)?;
            } else {
                image.push(self.cell(slot));
            }
        }
        Ok(())
    }

    #[inline]
    fn slots(&self, table: &Table) -> &[Slot] {
        self.slots.get_or_init(|| {
            let mut slots: Box<[Slot]> = table.columns.iter().map(|_| Slot::default()).collect();
            let mut cells = Cells(&self.packed);
            for &place in &table.places {
                let at = self.packed.len() - cells.0.len();
                if let (Some(_), Some(place)) = (cells.next(), place) {
                    slots[place].at = Some(at);
                }
            }
            slots
        })
    }

    #[inline]
    fn cell(&self, slot: &Slot) -> Cell<'_> {
        let own = slot.at.and_then(|at| Cells(&self.packed[at..]).next());
        own.unwrap_or(if self.is_partial { Cell::Absent } else { Cell::Null })
    }
}
