//! An image's values. They stay as the host packed them until they are asked for.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::ops::{Deref, Range};
use std::rc::Rc;

use super::form::Misfit;
use super::table::Table;
use crate::{Cell, Cells, ImageWriter, Value};

/// The most bytes of an image that are copied out of its batch's buffer.
const LARGEST_COPY: usize = 64 << 10;

/// An image's cells.
#[derive(Clone)]
pub(super) enum Packed {
    /// A small row that is kept holds no more than itself.
    Copied(Box<[u8]>),
    /// A large one stays in its batch's buffer, so that it is not in memory twice.
    Within(Rc<Vec<u8>>, Range<usize>),
}

impl Packed {
    /// `cells` must have been read from `buffer`.
    #[inline]
    pub fn new(cells: Cells<'_>, buffer: &Rc<Vec<u8>>) -> Self {
        if cells.0.len() <= LARGEST_COPY {
            return Self::Copied(cells.0.into());
        }
        let start = cells.0.as_ptr().addr() - buffer.as_slice().as_ptr().addr();
        Self::Within(buffer.clone(), start..start + cells.0.len())
    }

    pub fn empty() -> Self {
        Self::Copied(Box::default())
    }
}

impl Deref for Packed {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        match self {
            Self::Copied(bytes) => bytes,
            Self::Within(buffer, range) => &buffer[range.clone()],
        }
    }
}

/// Its methods take the table that it is shown in, and indexes into that table's columns.
#[derive(Clone)]
pub(super) struct Values {
    /// The input's cells.
    packed: Packed,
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
    pub fn new(packed: Packed, is_partial: bool) -> Self {
        Self { packed, is_partial, slots: OnceCell::new(), sets: 0 }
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

    /// The bytes in place, if there is a value that was neither decoded nor set.
    pub fn raw(&self, table: &Table, index: usize) -> Option<&[u8]> {
        let slot = &self.slots(table)[index];
        self.cell(slot).bytes().filter(|_| slot.value.get().is_none())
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
