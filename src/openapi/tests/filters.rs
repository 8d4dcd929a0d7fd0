//! Choosing operations, and finding the one for a request.

use base::error::Result;
use reqwest::Method;

use super::{document, names};
use crate::openapi::document::Document;

fn filtered(include: &[&str], exclude: &[&str]) -> Result<Document> {
    let mut document = document(
        "openapi: 3.0.3
paths:
  /users: {get: {operationId: list, tags: [people]}}
  /users/{id}: {get: {operationId: show, tags: [people]}, delete: {operationId: drop, tags: [admin]}}
  /users/me: {get: {operationId: showMe}}
  /usersettings: {get: {operationId: admin}}",
    );
    let [include, exclude] = [include, exclude].map(|texts| Vec::from_iter(texts.iter().map(|text| text.to_string())));
    document.retain(&include, &exclude).map(|()| document)
}

#[test]
fn each_kind_of_filter_keeps_its_operations() {
    for (filter, kept) in [
        ("/users", "list show drop showMe"),
        ("/*/me", "showMe"),
        ("DELETE", "drop"),
        ("method:delete", "drop"),
        ("GET /users/{id}", "show"),
        ("people", "list show"),
        ("show*", "show showMe"),
        ("admin", "drop admin"),
        ("tag:admin", "drop"),
        ("id:admin", "admin"),
    ] {
        assert_eq!(names(&filtered(&[filter], &[]).unwrap()).join(" "), kept, "{filter}");
    }
}

#[test]
fn exclude_wins() {
    assert_eq!(names(&filtered(&["/users", "drop"], &["DELETE", "people"]).unwrap()), ["showMe"]);
}

#[test]
fn a_filter_that_does_nothing_or_leaves_nothing_is_an_error() {
    assert_eq!(filtered(&[], &["/user"]).unwrap_err().to_string(), "the filter `/user` matches no operation");
    assert_eq!(filtered(&["drop"], &["DELETE"]).unwrap_err().to_string(), "the filters leave no operation");
}

#[test]
fn a_literal_path_wins_even_when_it_is_left_out() {
    let found = |document: &Document, path| document.find(&Method::GET, path).map(|it| it.name.to_string());
    let (all, most) = (filtered(&[], &[]).unwrap(), filtered(&[], &["showMe"]).unwrap());
    assert_eq!([found(&all, "/users/me"), found(&most, "/users/7/")], [Some("showMe".into()), Some("show".into())]);
    assert_eq!([found(&most, "/users/me"), found(&all, "/users/7/pets")], [None, None]);
}
