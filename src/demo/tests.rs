use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use clap::ValueEnum;
use serde_json::{Value, json};

use super::bug::Bug;
use super::http::{Service, TOKENS};
use super::shop::Shop;
use super::types::{Command, Failure, Outcome, Product, Reply, Units, User};
use super::{FILES, http, write_files};

type Steps = Vec<(User, Command)>;

fn restock() -> Steps {
    vec![(User::Admin, Command::Restock(Product::Tea))]
}

fn placed(user: User, id: &str) -> Steps {
    vec![(user, Command::AddToCart(Product::Tea)), (user, Command::Checkout { id: id.into(), note: String::new() })]
}

fn paid(user: User, id: &str) -> Steps {
    [placed(user, id), vec![(user, Command::Pay(id.into()))]].concat()
}

fn shipped(user: User, id: &str) -> Steps {
    [paid(user, id), vec![(User::Admin, Command::Ship(id.into()))]].concat()
}

fn sequential_bugs() -> impl Iterator<Item = Bug> {
    Bug::for_the_model().into_iter().filter(|bug| ![Bug::DoubleCheckout, Bug::LostDelivery].contains(bug))
}

fn shortest_trace(bug: Bug) -> Steps {
    let by = |user, command: fn(String) -> Command, id: &str| vec![(user, command(id.into()))];
    let refund = |id| by(User::Admin, Command::Refund, id);
    let after_one_restock = match bug {
        Bug::LastUnit => {
            vec![vec![(User::Alice, Command::AddToCart(Product::Tea)), (User::Bob, Command::AddToCart(Product::Tea))]]
        }
        Bug::ForeignCancel => vec![placed(User::Alice, "a"), by(User::Bob, Command::Cancel, "a")],
        Bug::PayRedirect => vec![paid(User::Alice, "a"), by(User::Alice, Command::Pay, "a")],
        Bug::LateCancel => vec![shipped(User::Alice, "a"), by(User::Alice, Command::Cancel, "a")],
        Bug::StaleSales => {
            vec![paid(User::Alice, "a"), by(User::Alice, Command::Cancel, "a"), vec![(User::Admin, Command::ViewSales)]]
        }
        Bug::RefundedView => vec![shipped(User::Alice, "a"), refund("a"), by(User::Alice, Command::ViewOrder, "a")],
        Bug::ShipCrash => {
            vec![restock(), paid(User::Alice, "a"), paid(User::Bob, "b"), by(User::Admin, Command::Ship, "a")]
        }
        Bug::RefundHang => vec![restock(), shipped(User::Alice, "a"), shipped(User::Alice, "b"), refund("a")],
        Bug::SecondRefund => vec![shipped(User::Alice, "a"), refund("a"), shipped(User::Alice, "b"), refund("b")],
        Bug::Overstock => vec![restock(), shipped(User::Alice, "a"), shipped(User::Alice, "b"), restock()],
        _ => unreachable!("{bug:?} has no short trace here"),
    };
    [restock(), after_one_restock.concat()].concat()
}

/// The outcome of the last step. All the others must succeed.
fn play(bugs: &[Bug], steps: &Steps) -> Outcome {
    let mut shop = Shop::new(bugs);
    let ((user, last), route) = steps.split_last().unwrap();
    for (user, command) in route {
        shop.check(*user, command).unwrap();
        shop.apply(*user, command);
    }
    shop.check(*user, last).map(|()| shop.apply(*user, last))
}

#[test]
fn each_bug_misbehaves_at_the_end_of_its_shortest_trace() {
    for bug in sequential_bugs() {
        let trace = shortest_trace(bug);
        let outcomes = (play(&[], &trace), play(&[bug], &trace));
        let as_planted = match bug {
            Bug::LastUnit | Bug::SecondRefund => matches!(outcomes, (Ok(_), Err(Failure::Conflict(_)))),
            Bug::ForeignCancel => matches!(outcomes, (Err(Failure::Forbidden), Ok(_))),
            Bug::LateCancel | Bug::Overstock => matches!(outcomes, (Err(Failure::Conflict(_)), Ok(_))),
            Bug::PayRedirect => matches!(outcomes, (Err(Failure::Conflict(_)), Err(Failure::SeeOrder(_)))),
            Bug::StaleSales => {
                matches!(outcomes, (Ok(Reply::Units(Units { tea: 0, .. })), Ok(Reply::Units(Units { tea: 1, .. }))))
            }
            Bug::RefundedView => matches!(outcomes, (Ok(_), Err(Failure::Internal(_)))),
            Bug::ShipCrash => matches!(outcomes, (Ok(_), Err(Failure::Crash(_)))),
            Bug::RefundHang => matches!(outcomes, (Ok(_), Err(Failure::Hang))),
            _ => false,
        };
        assert!(as_planted, "{bug:?}: {outcomes:?}");
    }
}

#[test]
fn no_bug_hides_or_imitates_another() {
    let all = &Bug::for_the_model();
    for bug in sequential_bugs() {
        let trace = shortest_trace(bug);
        let others: Vec<Bug> = all.iter().copied().filter(|other| *other != bug).collect();
        assert_eq!(play(all, &trace), play(&[bug], &trace), "{bug:?}");
        assert_eq!(play(&others, &trace), play(&[], &trace), "{bug:?}");
    }
}

#[test]
fn the_readme_gives_each_bug_with_the_length_of_its_trace() {
    for bug in sequential_bugs() {
        let start = format!("| `{}` |", bug.to_possible_value().unwrap().get_name());
        let row = include_str!("../../specs/shop/README.md").lines().find(|line| line.starts_with(&start)).unwrap();
        assert!(row.ends_with(&format!("| {} |", shortest_trace(bug).len())), "{row}");
    }
}

#[test]
fn accepted_writes_outlive_the_service_until_a_reset() {
    let data = tempfile::tempdir().unwrap();
    let open = || Service::open(&[], Some(data.path())).unwrap();
    let orders = |service: Service| service.execute(User::Admin, &Command::ListOrders);
    let steps = [restock(), shipped(User::Alice, "a")].concat();
    for (user, command) in &steps {
        open().execute(*user, command).unwrap();
    }
    assert_eq!(orders(open()), play(&[], &[steps, vec![(User::Admin, Command::ListOrders)]].concat()));

    let service = open();
    service.reset().unwrap();
    service.execute(User::Admin, &Command::Restock(Product::Tea)).unwrap();
    assert_eq!(orders(open()), Ok(Reply::Orders { orders: vec![] }));
    assert_eq!(open().execute(User::Bob, &Command::ViewStock), Ok(Reply::Units(Units { tea: 1, mug: 0 })));
}

#[test]
fn a_torn_journal_line_is_dropped_and_a_damaged_one_is_named() {
    let data = tempfile::tempdir().unwrap();
    let journal = data.path().join("journal.jsonl");
    let open = || Service::open(&[], Some(data.path()));
    std::fs::write(&journal, "[\"admin\",{\"Restock\":\"tea\"}]\n[\"admin\",{\"Rest").unwrap();
    open().unwrap().execute(User::Admin, &Command::Restock(Product::Tea)).unwrap();
    assert_eq!(open().unwrap().execute(User::Bob, &Command::ViewStock), Ok(Reply::Units(Units { tea: 2, mug: 0 })));

    std::fs::write(&journal, "nonsense\n").unwrap();
    assert!(open().err().unwrap().to_string().contains("journal.jsonl is damaged"));
}

#[test]
fn the_written_config_holds_the_tokens_that_the_shop_accepts() {
    let parent = tempfile::tempdir().unwrap();
    let folder = parent.path().join("café shop");
    write_files(&folder, &FILES).unwrap();
    assert_eq!(std::fs::read_dir(&folder).unwrap().count(), FILES.len());
    let config: Value = toml::from_str(&std::fs::read_to_string(folder.join("tlafuzz.toml")).unwrap()).unwrap();
    for (user, token) in TOKENS {
        let actor = &config["actors"][json!(user).as_str().unwrap()];
        assert_eq!(actor["headers"]["Authorization"], format!("Bearer {token}"));
    }
}

/// A shop on a free loopback port, which stops when this is dropped.
struct Server {
    address: SocketAddr,
    _runtime: tokio::runtime::Runtime,
}

impl Server {
    fn start(bugs: &[Bug]) -> Self {
        let runtime = tokio::runtime::Builder::new_multi_thread().worker_threads(1).enable_all().build().unwrap();
        let listener = runtime.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let address = listener.local_addr().unwrap();
        runtime.spawn(http::serve(listener, Service::open(bugs, None).unwrap()));
        Self { address, _runtime: runtime }
    }

    fn send(&self, user: Option<User>, request: &str, body: &str) -> (u16, Value) {
        let token = TOKENS.iter().find(|(owner, _)| Some(*owner) == user).map_or("unknown", |(_, token)| token);
        let headers = format!("Host: shop\r\nConnection: close\r\nAuthorization: Bearer {token}");
        let mut stream = TcpStream::connect(self.address).unwrap();
        let message = format!("{request} HTTP/1.1\r\n{headers}\r\nContent-Length: {}\r\n\r\n{body}", body.len());
        stream.write_all(message.as_bytes()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        let (head, body) = response.split_once("\r\n\r\n").unwrap();
        (head.split(' ').nth(1).unwrap().parse().unwrap(), serde_json::from_str(body).unwrap_or_default())
    }
}

#[test]
fn an_order_goes_from_the_shelf_to_a_refund_over_http() {
    let shop = Server::start(&[Bug::PayRedirect, Bug::RefundedView]);
    assert_eq!(shop.send(Some(User::Admin), "POST /stock/mug", ""), (200, json!({"tea": 0, "mug": 1})));
    assert_eq!(
        shop.send(Some(User::Bob), "POST /cart/items", r#"{"product":"mug"}"#),
        (200, json!({"items": ["mug"]}))
    );
    let (status, order) = shop.send(Some(User::Bob), "POST /orders", r#"{"note":"é"}"#);
    let id = order["id"].as_str().unwrap();
    assert_eq!(status, 201);
    assert_eq!(order, json!({"id": id, "buyer": "bob", "status": "placed", "items": ["mug"], "note": "é"}));
    assert_eq!(shop.send(Some(User::Bob), "GET /orders", "").1, json!({"orders": [order]}));

    let post = |user, verb| shop.send(Some(user), &format!("POST /orders/{id}/{verb}"), "");
    assert_eq!(post(User::Bob, "pay").1["status"], "paid");
    assert_eq!(post(User::Bob, "pay").0, 303);
    assert_eq!(post(User::Admin, "ship").1["status"], "shipped");
    assert_eq!(post(User::Bob, "cancel").0, 409);
    assert_eq!(post(User::Admin, "deliver").1["status"], "delivered");
    assert_eq!(post(User::Admin, "refund").1["status"], "refunded");
    assert_eq!(shop.send(Some(User::Bob), &format!("GET /orders/{id}"), "").0, 500);

    assert_eq!(shop.send(None, "POST /reset", "").0, 204);
    assert_eq!(shop.send(Some(User::Bob), "GET /stock", "").1, json!({"tea": 0, "mug": 0}));
}

#[test]
fn bad_requests_are_refused_with_a_reason() {
    let shop = Server::start(&[]);
    let long_note = json!({"note": "n".repeat(201)}).to_string();
    for (user, request, body, expected) in [
        (None, "GET /stock", "", 401),
        (Some(User::Alice), "POST /stock/tea", "", 403),
        (Some(User::Admin), "GET /cart", "", 403),
        (Some(User::Admin), "POST /stock/coffee", "", 404),
        (Some(User::Alice), "GET /orders/%FF", "", 404),
        (Some(User::Alice), "DELETE /cart/items/tea", "", 404),
        (Some(User::Alice), "POST /cart/items", r#"["tea"]"#, 400),
        (Some(User::Alice), "POST /orders", "{", 400),
        (Some(User::Alice), "POST /orders", &long_note, 400),
        (Some(User::Alice), "POST /orders", "{}", 409),
    ] {
        let (status, reply) = shop.send(user, request, body);
        assert_eq!((status, reply["error"].is_string()), (expected, true), "{request} {body}");
    }
}
