//! The macros of the `dunlin` crate, which documents them.

mod message;
mod test;

use proc_macro::TokenStream;
use syn::parse_macro_input;

#[proc_macro_derive(Message)]
pub fn derive_message(item: TokenStream) -> TokenStream {
    message::expand(parse_macro_input!(item)).unwrap_or_else(syn::Error::into_compile_error).into()
}

#[proc_macro_attribute]
pub fn test(arguments: TokenStream, item: TokenStream) -> TokenStream {
    test::expand(arguments.into(), parse_macro_input!(item)).unwrap_or_else(syn::Error::into_compile_error).into()
}
