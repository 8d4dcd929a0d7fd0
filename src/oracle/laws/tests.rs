//! The comparisons and the readings of names that every law rests on.

use serde_json::json;

use super::values::{agree, is_telling, resembles};
use crate::api::field_roles::{is_bookkeeping, is_marked_deleted, status_of};

#[test]
fn values_agree_across_what_services_do_to_them_and_no_further() {
    let alike = [
        json!(["  Tea pot ", "tea-pot"]),
        json!([1.004, "1.00"]),
        json!([null, []]),
        json!([false, null]),
        json!([["b", "a"], ["A", "B"]]),
        json!(["2037-06-14T23:38:37Z", "2037-06-15"]),
        json!([{"id": 7, "name": "old"}, {"id": 7, "name": "new"}]),
        json!(["0001-01-01T00:00:00Z", null]),
    ];
    let unlike = [
        json!(["tea", "mug"]),
        json!([3, 4]),
        json!([true, false]),
        json!([["a"], ["a", "a"]]),
        json!(["tea", ""]),
        json!(["2037-06-14", "2037-08-14"]),
        json!([{"id": 7}, {"id": 8}]),
        json!([{"size": 1}, {"size": 2}]),
    ];
    for (pairs, expected) in [(alike, true), (unlike, false)] {
        for pair in pairs {
            assert_eq!([agree(&pair[0], &pair[1]), agree(&pair[1], &pair[0])], [expected; 2], "{pair}");
        }
    }
}

#[test]
fn a_value_is_the_clients_only_if_it_came_from_what_was_sent() {
    for (sent, shown, expected) in [
        (json!("A long title that is cut"), json!("a long title"), true),
        (json!(["b", "a", "a"]), json!(["a", "b"]), true),
        (json!("12"), json!(12), true),
        (json!("ann"), json!({"login": "ann"}), false),
        (json!("secret"), json!(null), false),
    ] {
        assert_eq!(resembles(&sent, &shown), expected, "{sent} {shown}");
    }
    assert_eq!(["dolor214686", "normal", "2037-06-14"].map(|it| is_telling(&json!(it))), [true, false, false]);
}

#[test]
fn names_tell_statuses_marks_and_bookkeeping() {
    let fields = |value: serde_json::Value| value.as_object().unwrap().clone();
    let entity = fields(json!({"state": "open", "title": "open", "pinned": true, "updated_at": "now"}));
    assert_eq!(Vec::from_iter(status_of(&entity).into_iter().map(|(name, _)| name.as_str())), ["state", "pinned"]);
    for (entity, expected) in [
        (json!({"deletedAt": "2030-01-01"}), true),
        (json!({"is_active": false}), true),
        (json!({"status": "archived"}), true),
        (json!({"deletedAt": null, "title": "deleted"}), false),
    ] {
        assert_eq!(is_marked_deleted(&fields(entity.clone())), expected, "{entity}");
    }
    assert_eq!(["updatedAt", "rev", "view_count", "title"].map(is_bookkeeping), [true, true, true, false]);
}
