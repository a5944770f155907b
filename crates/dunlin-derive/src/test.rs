//! `#[dunlin::test]`.

use proc_macro2::TokenStream;
use quote::{format_ident, quote};
use syn::parse::{ParseStream, Parser};
use syn::punctuated::Punctuated;
use syn::{Error, Ident, ItemFn, LitInt, Result, Token, bracketed, parse_quote};

const USAGE: &str = "expected `ranks = 2` or `ranks = [1, 2, 5]`";

/// Makes a module of the function's name, with a test for each number of ranks.
pub fn expand(arguments: TokenStream, mut function: ItemFn) -> Result<TokenStream> {
    let counts = rank_counts.parse2(arguments)?;
    let for_harness =
        |attribute: &mut syn::Attribute| ["ignore", "should_panic"].iter().any(|it| attribute.path().is_ident(it));
    let attributes: Vec<_> = function.attrs.extract_if(.., for_harness).collect();
    function.attrs.push(parse_quote!(#[cfg(test)]));
    let name = &function.sig.ident;
    let tests = counts.iter().map(|count| {
        let test = format_ident!("ranks_{count}");
        quote! {
            #[::core::prelude::v1::test]
            #(#attributes)*
            fn #test() {
                let path = ::core::concat!(::core::module_path!(), "::", ::core::stringify!(#test));
                ::dunlin::__private::test(path, #count, super::#name);
            }
        }
    });
    Ok(quote! {
        #function
        #[cfg(test)]
        mod #name { #(#tests)* }
    })
}

fn rank_counts(input: ParseStream) -> Result<Vec<usize>> {
    let start = input.span();
    if !input.parse::<Ident>().is_ok_and(|key| key == "ranks") || input.parse::<Token![=]>().is_err() {
        return Err(Error::new(start, USAGE));
    }
    let literals: Vec<LitInt> = if input.peek(LitInt) {
        vec![input.parse()?]
    } else {
        let list;
        bracketed!(list in input);
        Punctuated::<_, Token![,]>::parse_terminated(&list)?.into_iter().collect()
    };
    if literals.is_empty() {
        return Err(Error::new(start, USAGE));
    }
    let count = |literal: &LitInt| match literal.base10_parse()? {
        0 => Err(Error::new(literal.span(), "a job needs at least one rank")),
        count => Ok(count),
    };
    literals.iter().map(count).collect()
}
