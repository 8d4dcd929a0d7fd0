//! What the shop is asked, and what it answers: plain data.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum User {
    Admin,
    Alice,
    Bob,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Product {
    Tea,
    Mug,
}

/// A count for each product.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
pub struct Units {
    pub tea: usize,
    pub mug: usize,
}

impl Units {
    pub fn of(&mut self, product: Product) -> &mut usize {
        match product {
            Product::Tea => &mut self.tea,
            Product::Mug => &mut self.mug,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Status {
    Placed,
    Paid,
    Shipped,
    Delivered,
    Cancelled,
    Refunded,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Order {
    pub id: String,
    pub buyer: User,
    pub status: Status,
    pub items: BTreeSet<Product>,
    pub note: String,
}

/// One request. It holds all that chance decides, so that the journal replays to the same state.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Command {
    AddToCart(Product),
    RemoveFromCart(Product),
    Checkout { id: String, note: String },
    Pay(String),
    Cancel(String),
    Restock(Product),
    Ship(String),
    Deliver(String),
    Refund(String),
    ViewStock,
    ViewSales,
    ViewCart,
    ListOrders,
    ViewOrder(String),
}

impl Command {
    pub fn writes(&self) -> bool {
        !matches!(self, Self::ViewStock | Self::ViewSales | Self::ViewCart | Self::ListOrders | Self::ViewOrder(_))
    }
}

#[derive(Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Reply {
    Units(Units),
    Cart {
        items: BTreeSet<Product>,
    },
    Created(Order),
    Order(Order),
    Orders {
        orders: Vec<Order>,
    },
    /// It comes after the command has taken effect.
    Refusal {
        error: &'static str,
    },
}

/// Why a command changed nothing.
#[derive(Debug, PartialEq, Eq)]
pub enum Failure {
    BadRequest(&'static str),
    Unauthorized,
    Forbidden,
    NotFound(&'static str),
    Conflict(&'static str),
    Internal(&'static str),
    SeeOrder(String),
    Hang,
    Crash(&'static str),
}

pub type Outcome = Result<Reply, Failure>;
