//! `#[derive(Message)]`.

use proc_macro2::TokenStream;
use quote::{ToTokens, quote, quote_spanned};
use syn::spanned::Spanned;
use syn::{Data, DataEnum, DeriveInput, Error, Fields, Ident, Result, parse_quote};

const INTEGERS: [&str; 12] = ["u8", "u16", "u32", "u64", "u128", "usize", "i8", "i16", "i32", "i64", "i128", "isize"];

pub fn expand(mut item: DeriveInput) -> Result<TokenStream> {
    let layout = match &item.data {
        Data::Struct(data) => structure(&item.ident, &data.fields),
        Data::Enum(data) => choice(&item, data)?,
        Data::Union(data) => {
            return Err(Error::new(data.union_token.span, "a union cannot be a message: its bytes may be undefined"));
        }
    };
    item.generics.type_params_mut().for_each(|parameter| parameter.bounds.push(parse_quote!(::dunlin::Message)));
    let (name, (parameters, arguments, conditions)) = (&item.ident, item.generics.split_for_impl());
    Ok(quote! {
        #[automatically_derived]
        unsafe impl #parameters ::dunlin::Message for #name #arguments #conditions {
            type Element = Self;
            const LAYOUT: &'static ::dunlin::__private::Layout = &#layout;
        }
    })
}

fn structure(name: &Ident, fields: &Fields) -> TokenStream {
    let name = name.to_string();
    let fields = fields.iter().zip(fields.members()).map(|(field, member)| {
        let (name, kind) = (member.to_token_stream().to_string(), &field.ty);
        quote_spanned! {kind.span()=>
            ::dunlin::__private::Field::new::<Self, #kind>(#name, ::core::mem::offset_of!(Self, #member), |it| &raw const it.#member)
        }
    });
    quote!(::dunlin::__private::Layout::structure::<Self>(#name, &[#(#fields),*]))
}

fn choice(item: &DeriveInput, data: &DataEnum) -> Result<TokenStream> {
    if let Some(variant) = data.variants.iter().find(|variant| !matches!(variant.fields, Fields::Unit)) {
        let advice = "an enum with fields cannot be a message; send it with `dunlin::encode` (feature `serde`)";
        return Err(Error::new_spanned(&variant.fields, advice));
    }
    let missing = || Error::new_spanned(&item.ident, "an enum needs an integer `repr`, such as `#[repr(u8)]`");
    let integer = representation(item).ok_or_else(missing)?;
    let variants: Vec<_> = data.variants.iter().map(|variant| &variant.ident).collect();
    let names = variants.iter().map(|variant| variant.to_string());
    let name = item.ident.to_string();
    Ok(quote! {
        ::dunlin::__private::Layout::choice::<Self, #integer>(
            #name,
            &[#((#names, Self::#variants as u64)),*],
            |bytes| {
                let values = const { &[#(Self::#variants as #integer),*] };
                ::dunlin::__private::replace_invalid(bytes, values[0], |value| values.contains(&value))
            },
        )
    })
}

fn representation(item: &DeriveInput) -> Option<Ident> {
    let attributes = item.attrs.iter().filter(|attribute| attribute.path().is_ident("repr"));
    attributes
        .filter_map(|attribute| attribute.parse_args::<Ident>().ok())
        .find(|name| INTEGERS.iter().any(|it| name == it))
}
