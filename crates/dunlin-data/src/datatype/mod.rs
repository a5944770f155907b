//! Datatypes: what they were made from, and what can be asked of them.

mod arrays;
mod constructors;
mod fortran;
mod measures;
mod section;
mod serial;
mod signature;
mod stored;

use std::sync::{Arc, OnceLock};
use std::{fmt, slice};

pub use arrays::{Distribution, Order};
pub use constructors::Constructor;
pub use fortran::TypeClass;
use measures::Measures;
pub use section::Section;

use crate::error::require;
use crate::named::Class;
use crate::plan::Plan;
use crate::{DataError, Named};

/// The deepest nesting of constructors. It bounds the stack that compiling, copying and dropping use.
pub const MAX_DEPTH: usize = 1000;

/// An immutable description of data in memory. Clones share it.
#[derive(Clone)]
pub struct Datatype(Arc<Inner>);

struct Inner {
    plan: OnceLock<Plan>,
    measures: Measures,
    constructor: Constructor,
    /// The same type map in simpler constructors, for arrays, pairs and Fortran's kinds.
    equivalent: Option<Datatype>,
}

/// What a reduction combines.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Element {
    /// A named type.
    Named(Named),
    /// A value and an index that no named type pairs.
    Pair(Named, Named),
}

/// The few forms that all constructors come down to. Strides are in bytes.
enum Form<'a> {
    Basic(Named),
    Same(&'a Datatype),
    Strided { count: i64, length: i64, stride: i64, of: &'a Datatype },
    Blocks(Blocks<'a>),
}

/// Blocks at displacements in units of `scale` bytes. A single length or type stands for that of every block.
struct Blocks<'a> {
    lengths: &'a [i64],
    displacements: &'a [i64],
    scale: i64,
    types: &'a [Datatype],
}

impl<'a> Blocks<'a> {
    /// The unscaled displacement, length and type of each block that is not empty.
    fn iter(&self) -> impl Iterator<Item = (i64, i64, &'a Datatype)> + use<'a> {
        let blocks = self.displacements.iter().zip(self.lengths.iter().cycle()).zip(self.types.iter().cycle());
        blocks.map(|((&at, &length), of)| (at, length, of)).filter(|&(_, length, _)| length > 0)
    }
}

impl<'a> Form<'a> {
    /// `None` if a stride overflows.
    fn of(constructor: &'a Constructor, equivalent: Option<&'a Datatype>) -> Option<Self> {
        use Constructor::*;
        let blocks =
            |lengths, displacements, scale, types| Form::Blocks(Blocks { lengths, displacements, scale, types });
        let (one_length, one_type) = (slice::from_ref::<i64>, slice::from_ref::<Datatype>);
        Some(match constructor {
            Named(named) => equivalent.map_or(Form::Basic(*named), Form::Same),
            Dup { of } | Resized { of, .. } => Form::Same(of),
            &Contiguous { count, ref of } => Form::Strided { count: 1, length: count, stride: 0, of },
            &Vector { count, length, stride, ref of } => {
                let stride = if count > 1 { stride.checked_mul(of.extent() as i64)? } else { 0 };
                Form::Strided { count, length, stride, of }
            }
            &Hvector { count, length, stride, ref of } => Form::Strided { count, length, stride, of },
            Indexed { lengths, displacements, of } => blocks(lengths, displacements, of.extent() as i64, one_type(of)),
            Hindexed { lengths, displacements, of } => blocks(lengths, displacements, 1, one_type(of)),
            IndexedBlock { length, displacements, of } => {
                blocks(one_length(length), displacements, of.extent() as i64, one_type(of))
            }
            HindexedBlock { length, displacements, of } => blocks(one_length(length), displacements, 1, one_type(of)),
            Struct { lengths, displacements, types } => blocks(lengths, displacements, 1, types),
            Subarray { .. } | Darray { .. } | ValueIndex { .. } => Form::Same(equivalent?),
            F90Real { .. } | F90Complex { .. } | F90Integer { .. } => Form::Same(equivalent?),
        })
    }
}

impl Datatype {
    fn new(constructor: Constructor, equivalent: Option<Datatype>) -> Result<Self, DataError> {
        let form = Form::of(&constructor, equivalent.as_ref());
        let measures = form.and_then(|form| Measures::of(&constructor, form)).ok_or_else(DataError::overflow)?;
        require!(measures.depth <= MAX_DEPTH, Type, "datatypes may be nested at most {MAX_DEPTH} deep");
        Ok(Self(Arc::new(Inner { plan: OnceLock::new(), measures, constructor, equivalent })))
    }

    /// A predefined type.
    #[inline]
    pub fn named(named: Named) -> &'static Datatype {
        static TYPES: [OnceLock<Datatype>; Named::ALL.len()] = [const { OnceLock::new() }; Named::ALL.len()];
        TYPES[named as usize].get_or_init(|| {
            let fields = match named.class() {
                Class::Pair(value, index) => Some(Self::pair(value, index)),
                _ => None,
            };
            Self::new(Constructor::Named(named), fields).expect("named types are small")
        })
    }

    fn form(&self) -> Form<'_> {
        Form::of(&self.0.constructor, self.0.equivalent.as_ref()).expect("checked when the type was made")
    }

    /// The call that made this type, with its arguments.
    pub fn constructor(&self) -> &Constructor {
        &self.0.constructor
    }

    /// Which predefined type this is, if any.
    #[inline]
    pub fn as_named(&self) -> Option<Named> {
        match self.0.constructor {
            Constructor::Named(named) => Some(named),
            _ => None,
        }
    }

    /// The one predefined type that all the data has, if there is one.
    #[inline]
    pub fn element(&self) -> Option<Element> {
        self.0.measures.element
    }

    /// The bytes of data in one item.
    #[inline]
    pub fn size(&self) -> usize {
        self.0.measures.size as usize
    }

    /// The bytes of one item in the external32 representation.
    pub fn external_size(&self) -> usize {
        self.0.measures.external_size as usize
    }

    /// The lower bound.
    #[inline]
    pub fn lb(&self) -> isize {
        self.0.measures.lb as isize
    }

    /// The upper bound.
    pub fn ub(&self) -> isize {
        self.lb() + self.extent()
    }

    /// The distance from one item of an array to the next.
    #[inline]
    pub fn extent(&self) -> isize {
        self.0.measures.extent as isize
    }

    /// The displacement of the lowest byte of data.
    pub fn true_lb(&self) -> isize {
        self.0.measures.data.map_or(0, |(low, _)| low as isize)
    }

    /// The distance from the lowest byte of data to just past the highest.
    pub fn true_extent(&self) -> isize {
        self.0.measures.data.map_or(0, |(low, high)| (high - low) as isize)
    }

    /// Compiles the plan that copies this type now, instead of at its first use.
    pub fn commit(&self) {
        self.plan();
    }

    #[inline]
    pub(crate) fn plan(&self) -> &Plan {
        self.0.plan.get_or_init(|| self.compile())
    }

    fn compile(&self) -> Plan {
        let array = |length: i64, of: &Datatype| of.plan().repeated(length as usize, of.extent());
        match self.form() {
            _ if self.size() == 0 => Plan::run(0),
            Form::Basic(named) => Plan::run(named.size()),
            Form::Same(of) => of.plan().clone(),
            Form::Strided { count, length, stride, of } => array(length, of).repeated(count as usize, stride as isize),
            Form::Blocks(blocks) => {
                // Compiling the parts first keeps the frames of the recursion small.
                blocks.types.iter().for_each(Datatype::commit);
                Plan::joined(
                    blocks.iter().map(|(at, length, of)| array(length, of).moved((at * blocks.scale) as isize)),
                )
            }
        }
    }
}

impl fmt::Debug for Datatype {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        match self.as_named() {
            Some(named) => formatter.write_str(named.name()),
            None => self.constructor().fmt(formatter),
        }
    }
}
