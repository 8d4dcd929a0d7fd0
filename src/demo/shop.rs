//! The shop's rules, with no I/O. With no bug on, they are those of specs/shop/Shop.tla.

use std::collections::{BTreeMap, BTreeSet};

use indexmap::IndexMap;

use super::bug::Bug;
use super::types::{Command, Failure, Order, Product, Reply, Status, Units, User};

/// The units of one product that the warehouse has room for.
const CAPACITY: usize = 2;
const TOO_LATE: &str = "it is too late to cancel the order";

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Shop {
    bugs: Vec<Bug>,
    stock: Units,
    sales: Units,
    carts: BTreeMap<User, BTreeSet<Product>>,
    orders: IndexMap<String, Order>,
}

impl Shop {
    pub fn new(bugs: &[Bug]) -> Self {
        Self { bugs: bugs.to_vec(), ..Self::default() }
    }

    pub fn reset(&mut self) {
        *self = Self::new(&self.bugs);
    }

    pub fn has(&self, bug: Bug) -> bool {
        self.bugs.contains(&bug)
    }

    /// Whether the shop accepts this command now.
    pub fn check(&self, user: User, command: &Command) -> Result<(), Failure> {
        let role_fits = match command {
            Command::ViewStock | Command::ListOrders | Command::ViewOrder(_) => true,
            Command::Restock(_) | Command::Ship(_) | Command::Deliver(_) | Command::Refund(_) | Command::ViewSales => {
                user == User::Admin
            }
            _ => user != User::Admin,
        };
        require(role_fits, Failure::Forbidden)?;
        match command {
            Command::AddToCart(product) => self.check_add(user, *product),
            Command::RemoveFromCart(product) => {
                require(self.cart(user).contains(product), Failure::NotFound("the product is not in the cart"))
            }
            Command::Checkout { .. } => self.check_checkout(user),
            Command::Pay(id) => self.check_pay(user, self.order(id)?),
            Command::Cancel(id) => self.check_cancel(user, self.order(id)?),
            Command::Restock(product) => self.check_restock(*product),
            Command::Ship(id) => self.check_ship(self.order(id)?),
            Command::Deliver(id) => {
                require(self.order(id)?.status == Status::Shipped, Failure::Conflict("the order is not on its way"))
            }
            Command::Refund(id) => self.check_refund(self.order(id)?),
            Command::ViewOrder(id) => self.check_view(user, self.order(id)?),
            Command::ViewStock | Command::ViewSales | Command::ViewCart | Command::ListOrders => Ok(()),
        }
    }

    fn check_add(&self, user: User, product: Product) -> Result<(), Failure> {
        require(!self.cart(user).contains(&product), Failure::Conflict("the product is in the cart already"))?;
        let reserved = self.has(Bug::LastUnit) && self.carts.values().any(|cart| cart.contains(&product));
        require(self.in_stock(product) > usize::from(reserved), Failure::Conflict("the product is sold out"))
    }

    fn check_checkout(&self, user: User) -> Result<(), Failure> {
        let cart = self.cart(user);
        require(!cart.is_empty(), Failure::Conflict("the cart is empty"))?;
        require(cart.iter().all(|product| self.in_stock(*product) > 0), Failure::Conflict("a product is sold out"))
    }

    fn check_pay(&self, user: User, order: &Order) -> Result<(), Failure> {
        require(order.buyer == user, Failure::Forbidden)?;
        if self.has(Bug::PayRedirect) && order.status == Status::Paid {
            return Err(Failure::SeeOrder(order.id.clone()));
        }
        require(order.status == Status::Placed, Failure::Conflict("the order is not waiting for payment"))
    }

    fn check_cancel(&self, user: User, order: &Order) -> Result<(), Failure> {
        let anyone_may = self.has(Bug::ForeignCancel) && order.status == Status::Placed;
        require(order.buyer == user || anyone_may, Failure::Forbidden)?;
        let in_time = match order.status {
            Status::Placed | Status::Paid => true,
            Status::Shipped => self.has(Bug::LateCancel) || self.has(Bug::HalfCancel),
            Status::Delivered | Status::Cancelled | Status::Refunded => false,
        };
        require(in_time, Failure::Conflict(TOO_LATE))
    }

    fn check_restock(&self, product: Product) -> Result<(), Failure> {
        let holders = || self.orders.values().filter(|order| order.items.contains(&product));
        let shipped = holders().filter(|order| order.status == Status::Shipped).count();
        let overlooked = if self.has(Bug::Overstock) { shipped.saturating_sub(1) } else { 0 };
        let taken = self.in_stock(product) + holders().count() - overlooked;
        require(taken < CAPACITY, Failure::Conflict("the warehouse has no room for another unit"))
    }

    fn check_ship(&self, order: &Order) -> Result<(), Failure> {
        require(order.status == Status::Paid, Failure::Conflict("the order is not ready to ship"))?;
        let clash = self.has(Bug::ShipCrash) && self.twins(order).any(|twin| twin.buyer != order.buyer);
        require(!clash, Failure::Crash("two addresses for one picking list"))
    }

    fn check_refund(&self, order: &Order) -> Result<(), Failure> {
        let sent = matches!(order.status, Status::Shipped | Status::Delivered);
        require(sent, Failure::Conflict("only a shipped or delivered order can be refunded"))?;
        let deadlock = self.has(Bug::RefundHang)
            && order.status == Status::Shipped
            && self.twins(order).any(|twin| twin.buyer == order.buyer);
        require(!deadlock, Failure::Hang)?;
        let duplicate = self.has(Bug::SecondRefund)
            && self.orders.values().any(|other| other.buyer == order.buyer && other.status == Status::Refunded);
        require(!duplicate, Failure::Conflict("this refund has been made already"))
    }

    fn check_view(&self, user: User, order: &Order) -> Result<(), Failure> {
        require(visible(order, user), Failure::Forbidden)?;
        let broken = self.has(Bug::RefundedView) && order.status == Status::Refunded;
        require(!broken, Failure::Internal("cannot work out the refund for each item: division by zero"))
    }

    /// Carries out a command that `check` has accepted since the last reset.
    pub fn apply(&mut self, user: User, command: &Command) -> Reply {
        match command {
            Command::AddToCart(product) => {
                self.carts.entry(user).or_default().insert(*product);
                Reply::Cart { items: self.cart(user).clone() }
            }
            Command::RemoveFromCart(product) => {
                self.carts.entry(user).or_default().remove(product);
                Reply::Cart { items: self.cart(user).clone() }
            }
            Command::Checkout { id, note } => {
                let items = self.carts.remove(&user).unwrap_or_default();
                take(&mut self.stock, &items);
                let order = Order { id: id.clone(), buyer: user, status: Status::Placed, items, note: note.clone() };
                self.orders.insert(id.clone(), order.clone());
                Reply::Created(order)
            }
            Command::Pay(id) => self.move_order(id, Status::Paid),
            Command::Cancel(id) => {
                let is_refused = self.has(Bug::HalfCancel) && self.orders[id].status == Status::Shipped;
                let reply = self.move_order(id, Status::Cancelled);
                if is_refused { Reply::Refusal { error: TOO_LATE } } else { reply }
            }
            Command::Ship(id) => self.move_order(id, Status::Shipped),
            Command::Deliver(id) => self.move_order(id, Status::Delivered),
            Command::Refund(id) if self.has(Bug::UnsavedRefund) && self.orders[id].status == Status::Delivered => {
                self.clone().move_order(id, Status::Refunded)
            }
            Command::Refund(id) => self.move_order(id, Status::Refunded),
            Command::Restock(product) => {
                *self.stock.of(*product) += 1;
                Reply::Units(self.stock)
            }
            Command::ViewStock => Reply::Units(self.stock),
            Command::ViewSales => Reply::Units(self.sales),
            Command::ViewCart => Reply::Cart { items: self.cart(user).clone() },
            Command::ListOrders => {
                Reply::Orders { orders: self.orders.values().filter_map(|order| self.listed(user, order)).collect() }
            }
            Command::ViewOrder(id) => Reply::Order(self.orders[id].clone()),
        }
    }

    fn move_order(&mut self, id: &str, next: Status) -> Reply {
        let stale_sales = self.has(Bug::StaleSales);
        let order = &mut self.orders[id];
        match (order.status, next) {
            (_, Status::Paid) => put(&mut self.sales, &order.items),
            (Status::Paid, Status::Cancelled) if stale_sales => {}
            (Status::Paid | Status::Shipped | Status::Delivered, Status::Cancelled | Status::Refunded) => {
                take(&mut self.sales, &order.items);
            }
            _ => {}
        }
        if matches!(next, Status::Cancelled | Status::Refunded) {
            put(&mut self.stock, &std::mem::take(&mut order.items));
        }
        order.status = next;
        Reply::Order(order.clone())
    }

    fn listed(&self, user: User, order: &Order) -> Option<Order> {
        let is_leaked = self.has(Bug::LeakyList) && order.status == Status::Cancelled;
        let status =
            if self.has(Bug::StaleList) && order.status == Status::Delivered { Status::Shipped } else { order.status };
        (visible(order, user) || is_leaked).then(|| Order { status, ..order.clone() })
    }

    fn in_stock(&self, product: Product) -> usize {
        let mut stock = self.stock;
        *stock.of(product)
    }

    fn cart(&self, user: User) -> &BTreeSet<Product> {
        static EMPTY: BTreeSet<Product> = BTreeSet::new();
        self.carts.get(&user).unwrap_or(&EMPTY)
    }

    fn order(&self, id: &str) -> Result<&Order, Failure> {
        self.orders.get(id).ok_or(Failure::NotFound("there is no such order"))
    }

    /// The other orders with the same status and items.
    fn twins(&self, order: &Order) -> impl Iterator<Item = &Order> {
        let alike = |other: &&Order| other.id != order.id && other.status == order.status && other.items == order.items;
        self.orders.values().filter(alike)
    }
}

fn require(condition: bool, otherwise: Failure) -> Result<(), Failure> {
    if condition { Ok(()) } else { Err(otherwise) }
}

fn visible(order: &Order, user: User) -> bool {
    user == User::Admin || user == order.buyer
}

fn put(units: &mut Units, products: &BTreeSet<Product>) {
    for product in products {
        *units.of(*product) += 1;
    }
}

fn take(units: &mut Units, products: &BTreeSet<Product>) {
    for product in products {
        let count = units.of(*product);
        *count = count.saturating_sub(1);
    }
}
