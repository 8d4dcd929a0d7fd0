//! The bugs that can be planted in the shop. specs/shop/README.md gives the shortest trace to each.

/// A bug in the demo shop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Bug {
    /// The last unit of a product cannot go in a cart while it is in someone else's
    LastUnit,
    /// Any customer can cancel another's unpaid order
    ForeignCancel,
    /// Paying for a paid order redirects to it, and is not refused
    PayRedirect,
    /// An order can be cancelled after it has shipped
    LateCancel,
    /// Cancelling a paid order leaves it in the sales figures
    StaleSales,
    /// Viewing a refunded order gives a 500
    RefundedView,
    /// Shipping ends the process while another customer's paid order has the same items
    ShipCrash,
    /// A refund hangs while its customer has another shipped order with the same items
    RefundHang,
    /// A customer's second refund is refused as a duplicate
    SecondRefund,
    /// Restocking counts all shipped units of a product as one, and overfills the warehouse
    Overstock,
    /// Two checkouts at once both pass the check, and make two orders of one cart
    DoubleCheckout,
    /// A delivery is acknowledged, but not written to disk
    LostDelivery,
    /// Everyone's list shows a cancelled order
    LeakyList,
    /// The list shows a delivered order as shipped
    StaleList,
    /// Cancelling a shipped order is refused, and cancels it
    HalfCancel,
    /// The refund of a delivered order is in the response, and is not stored
    UnsavedRefund,
}

impl Bug {
    /// Those that only the laws are asked to find.
    const WITHOUT_MODEL: [Self; 4] = [Self::LeakyList, Self::StaleList, Self::HalfCancel, Self::UnsavedRefund];

    /// What `--bugs all` plants.
    pub fn for_the_model() -> Vec<Self> {
        let every = <Self as clap::ValueEnum>::value_variants().iter().copied();
        every.filter(|bug| !Self::WITHOUT_MODEL.contains(bug)).collect()
    }

    /// What `--bugs laws` plants.
    pub fn for_the_laws() -> Vec<Self> {
        [Self::ForeignCancel, Self::DoubleCheckout, Self::LostDelivery].into_iter().chain(Self::WITHOUT_MODEL).collect()
    }
}
