//! The English words that say what a name in an API may mean. Each is only a guess until the service bears it out.

use super::spelling::{singular, words};

/// Lower-case words, with spaces between.
#[derive(Clone, Copy)]
pub struct Words(&'static str);

impl Words {
    pub fn iter(self) -> impl Iterator<Item = &'static str> {
        self.0.split_whitespace()
    }

    pub fn has(self, word: &str) -> bool {
        self.0.contains(word) && self.iter().any(|own| own == word)
    }

    /// Whether a name has one of them, or its plural, among its words.
    pub fn occur_in(self, name: &str) -> bool {
        words(name).iter().any(|word| self.has(word) || self.has(&singular(word)))
    }
}

// Keys and references

/// The field with an entity's own id, the likeliest first.
pub const IDS: Words = Words("id uuid uid guid pk");
/// What follows the noun in the name of a key, as in `product_id`.
pub const KEY_ENDINGS: Words = Words("uuid uid id name slug key pk");

/// The fields that a path may take its key from, the likeliest first.
pub const KEYS: Words = Words("id uuid uid slug name key number login username code");
/// What a path has for an entity in the place of its id.
pub const HANDLES: Words = Words("slug login username");
/// A path parameter with such a name takes the field `number`.
pub const NUMBERS: Words = Words("index num no");
/// A new entity is told apart by a field that ends so.
pub const IDENTIFYING: Words = Words("id uid name slug key login email sku code");
/// What else a service may tell entities apart by.
pub const NAMING: Words = Words("title label tag handle alias path number ref reference identifier isbn");
/// The key of an object that stands for a reference, the likeliest first.
pub const NESTED_KEYS: Words = Words("login username slug id");

/// The fields besides its id that a reference may ask of an entity.
pub const SHOWN_KEYS: Words = Words("name slug uuid");
/// A field with one of these refers to an entity, even if no resource has its name.
pub const REFERRING: Words = Words("id uuid owner parent");
/// A field whose name starts with one of these may hold another entity of the operation's own kind.
pub const RELATIVES: Words = Words(
    "parent child children source src target destination dest into other original duplicate replace replaces from \
    to",
);
/// An object under one of these is another entity than the one that was made.
pub const HOLDERS: Words = Words("owner author creator user parent");
pub const REVISIONS: Words = Words("rev revision version etag sha");
/// Besides keys and revisions, the endings of what a client takes from one response into a later request.
pub const HANDED_BACK: Words = Words("ids number cursor token");
pub const USERS: Words = Words("user login member assignee reviewer collaborator approver participant");
pub const USER_KEYS: Words = Words("name id login");
/// A spec's parameter that says who acts.
pub const CALLERS: Words = Words("user actor client caller customer worker account principal");

/// These may hold a link to the entity itself.
pub const OWN_LINKS: Words = Words("links self href url uri selflink odataid");

// Envelopes

pub const AROUND_ONE: Words = Words("data result item payload record response");
pub const AROUND_MANY: Words = Words("items data results content records entries value rows list result");
/// In a request, the singular of what may hold an entity's own fields.
pub const AROUND_FIELDS: Words = Words("data item attribute");
/// Lists beside the one that was asked for.
pub const BESIDE_MANY: Words = Words("links errors warnings included facets");
/// A field with one of these names says nothing of what it holds.
pub const FILLERS: Words = Words("items data count total value");

/// A long-running operation has such a flag.
pub const FINISHED: Words = Words("done finished completed");
/// A service gives its first answer again to a request that repeats one of these.
pub const ONCE: Words = Words("idempotencykey xidempotencykey idempotencytoken repeatabilityrequestid clienttoken");

// What a field is for

pub const STATUSES: Words = Words("status state phase stage");
/// The service keeps these up itself, even where a client may send them.
pub const BOOKKEEPING: Words =
    Words("updated modified edited changed touched accessed seen viewed view hit timestamp ts ttl dirty");
/// To move one entity renumbers the others.
pub const PLACES: Words = Words("position order rank index sort sequence ordinal");
/// An entity in such a state leaves it by itself.
pub const PASSING: Words = Words(
    "pending queued enqueued scheduled submitted accepted waiting running processing starting stopping creating updating \
    deleting provisioning retrying sending progress new created requested",
);
pub const GONE: Words = Words(
    "deleted removed trashed trash archived withdrawn cancelled canceled revoked disabled inactive deactivated \
    discarded retired hidden void voided terminated closed deleting expired suspended",
);
pub const LIVE: Words = Words("active enabled visible published listed live alive");
/// A service may rightly change other fields along with one of these.
pub const SWITCHES: Words = Words("type kind mode reset clear unset remove");
pub const LIMITS: Words = Words("capacity limit max maximum quota slot seat spot copy cap");
pub const SHARING: Words = Words("public private visibility visible shared share permission acl published access");
/// A list may leave out an entity with one of these set.
pub const UNLISTED: Words = Words("private draft template fork internal");
/// A write that sets a field with one of these words may take an entity out of sight.
pub const HIDING: Words = Words(
    "deleted removed archived hidden active enabled visible visibility private public published status state \
    expire expiry ttl owner parent",
);
pub const DRY_RUNS: Words = Words("dry dryrun preview simulate validate");
/// Fields that change by themselves, or only name something. Stored signatures rest on this list.
pub const VOLATILE: Words = Words(
    "id ids uid uuid at time timestamp date modified updated created expires ttl age uptime duration elapsed ms \
    seconds etag revision nonce page offset limit number",
);
/// Of such a field, only whether it is set counts.
pub const OPAQUE: Words = Words("id ids number at on time date key code");
/// Words that a service gives a meaning to, even where its document lists none.
pub const CHOOSING: Words =
    Words("status state phase stage type kind mode role level currency locale language timezone color colour");
/// Fields that are just text, the likeliest first.
pub const TEXTS: Words = Words("title description body text content note notes summary name");
/// The end of a period.
pub const ENDS: Words = Words("end ends until before to due deadline expire expires expiry expiration");
/// These repeat what the service said.
pub const ECHOES: Words = Words("token cursor etag");
/// A refused write may leave such a status.
pub const FAILURES: Words = Words("failed error declined rejected");
/// These tell of what has happened, and so rightly outlive what they refer to.
pub const RECORDS: Words =
    Words("order invoice payment transaction receipt line log event audit history activity report notification");

/// Such a field tells how things once were, and so need not follow a change.
pub const HISTORIC: Words = Words("original initial first former previous last created source origin from by snapshot");
/// A refused write may be counted in such a field.
pub const ATTEMPTS: Words = Words("attempt try retry failure failed error last request usage remaining");
/// A read may rightly set such a field.
pub const RECEIPTS: Words = Words("read unread opened downloaded delivered new");
/// In a description, these say that an update leaves a field alone.
pub const UNCHANGING: Words = Words("immutable ignored cannot never stable fixed deprecated permanent once");

// Lists

pub const PAGE_SIZES: Words =
    Words("limit perpage pagesize pagelimit pagelen size count maxresults maxitems take top first rows");
pub const VAGUE_SIZES: Words = Words("size count first rows");
pub const OFFSETS: Words = Words("offset pageoffset skip");
pub const PAGE_NUMBERS: Words = Words("page pagenumber pagenum pageno pageindex");
pub const CURSORS: Words =
    Words("cursor pagecursor after pageafter next token pagetoken nexttoken continuationtoken continue marker");
pub const LAST_IDS: Words = Words("startingafter afterid");
pub const ORDERS: Words = Words("sort sortby order orderby ordering direction sortorder");
/// The value of a parameter, or the part of one, that says which way an order runs.
pub const ASCENDING: Words = Words("asc ascending");
pub const DESCENDING: Words = Words("desc descending");
pub const SELECTIONS: Words = Words("fields select attributes columns");
/// Beside a field's name, these make a filter a bound, or turn it round.
pub const LOWER_BOUNDS: Words = Words("gte gt ge gteq min minimum after since from");
pub const UPPER_BOUNDS: Words = Words("lte lt le lteq max maximum before until to");
pub const NEGATIONS: Words = Words("n ne neq not exclude excluding without nin");
/// In its name or its description, these say whether a bound keeps what equals it.
pub const INCLUSIVE: Words = Words("gte ge gteq lte le lteq min minimum max maximum inclusive least most");
pub const EXCLUSIVE: Words = Words("gt lt exclusive strictly");
/// These add nothing to what a filter's name says.
pub const FILTER_FILLERS: Words = Words("filter q at on date time eq in by");
pub const SEARCHES: Words = Words("q query search keyword");
pub const TOTALS: Words = Words("total totalcount totalitems totalelements totalresults totalrecords totalsize count");
pub const TOTAL_HEADERS: Words = Words("x-total-count x-total total-records");
/// Beside these, a total is money.
pub const AMOUNTS: Words = Words("price amount subtotal quantity");
pub const SHUFFLES: Words = Words("random shuffle");
pub const NEXT: Words = Words(
    "nextcursor nextpagetoken nexttoken next nexturl nextlink nextpageurl odatanextlink nextpage nextmarker \
    endcursor continuationtoken continue after cursor",
);
pub const NEXT_HEADERS: Words = Words("next-page x-next-cursor next-cursor x-next-page-token");
pub const HAS_MORE: Words = Words("hasmore hasnext hasnextpage more");
/// A filter by one of these may mean "at least".
pub const SCALES: Words = Words("level severity");
/// A filter with this value leaves nothing out.
pub const WILDCARDS: Words = Words("all any");

// What an operation does

/// A POST to a path that ends so only reads.
pub const LISTING: Words = Words("list search filter query");
/// A path that ends so adds to the collection before it.
pub const ADDING: Words = Words("create new add");
pub const MAKING: Words = Words("create new add register signup insert");
pub const REMOVING: Words = Words("delete remove destroy drop del");
/// Verbs that act on just the entities that they are given, and words that go with them.
pub const ACTING: Words =
    Words("update edit modify patch change rename save archive unarchive bulk batch many by id ids");
/// An operation with one of these in its path or its id acts on what is there, whatever it may make besides.
pub const DISTURBING: Words = Words(
    "delete remove destroy drop purge clear reset wipe flush truncate prune cleanup restore revoke rollback \
    replace sync import migrate merge move swap claim acquire dequeue pop next search list filter query find \
    lookup count login logout shutdown restart",
);
/// With one of these in its path or in a field's name, a write may reach past the entities that it names.
pub const WIDENING: Words = Words(
    "all every everything other others rest except exclude excluding keep retain only not invert inverse before \
    after since until older newer range prefix pattern regex glob match filter filters where query q search \
    selector replace sync prune purge clear reset wipe flush truncate restore import reorder",
);
pub const BULK: Words = Words("bulk batch");
/// Paths that end so take the next status in their body.
pub const STATUS_PATHS: Words = Words("status state transition action event");
pub const WIPES: Words = Words("reset flush wipe truncate purge");
/// After these, an entity's old path often redirects.
pub const MOVES: Words = Words("rename move transfer");
pub const QUITS: Words = Words("logout signout shutdown restart quit");
/// A request to a path with one of these words may need other credentials than its actor's, and a write may end those.
pub const AUTHENTICATING: Words = Words(
    "login logout signin signout signoff session token password auth oauth oauth2 authenticate authentication \
    authorize refresh revoke otp mfa 2fa",
);
/// To change one of these may end an actor's credentials. To make one does not.
pub const ACCOUNTS: Words = Words("account user key apikey me profile credential");
/// A DELETE of such a path ends the session.
pub const SESSIONS: Words = Words("session sessions token login");
pub const LOGOUTS: Words = Words("logout signout logoff signoff");
/// A path that ends so shows who is logged in.
pub const OWN_PROFILES: Words = Words("me user whoami profile session login");
/// A path that ends so only says that the service is up, or what it is.
pub const PROBES: Words = Words(
    "health healthz healthy healthcheck heartbeat lbheartbeat ping up alive live livez liveness ready readyz \
    readiness status version info about metrics docs openapi openapijson openapiyaml swagger swaggerjson",
);
/// Verbs that say no more than a method does.
pub const METHOD_VERBS: Words = Words("get post put patch delete remove destroy");

pub const READING: Words = Words("get read view show fetch");
pub const UPDATING: Words = Words("update edit modify change set write");
/// A spec may call a create by one of these too.
pub const SUBMITTING: Words = Words("make submit place post");
/// In an operation's id, what follows one of these is what is changed.
pub const EDITS: Words = Words("edit set add update create change");
pub const NOUN_ENDINGS: Words = Words("sion tion ment ance ship");
pub const PERMISSIONS: Words = Words("permissions scopes");

// Refusals
/// In an error's body, these hold its messages.
pub const ERROR_WRAPPERS: Words = Words(
    "error errors detail details message messages msg defaultmessage issues violations fielderrors invalidparams \
     validationerrors reason description errordescription errormessage exceptionmessage exceptiondetail nonfielderrors \
     json body data",
);
/// These say which field a message is about.
pub const ERROR_LOCATORS: Words = Words(
    "loc path field pointer instancepath datapath propertypath property param parameter missingproperty \
     additionalproperty attribute attr",
);
/// These repeat the request, or point to a manual.
pub const ERROR_ECHOES: Words =
    Words("input value rejectedvalue received url link schemapath requestbody codes arguments");
pub const ERROR_NOISE: Words =
    Words("type code status statuscode timestamp link instance trace traceid requestid stack requestbody success");
/// A list of allowed values follows.
pub const CHOICE_LEADS: Words =
    Words("one-of allowed allowed-values valid-values values-are choices options supported expected either");
/// In capitals for emphasis, or as the name of a standard.
pub const SHOUTED: Words =
    Words("must not should may shall only note required optional id ids api url uri json http https uuid rfc iso utc");
pub const LACKING: Words = Words("missing required mandatory present provided specified find contain lacks blank");
pub const NOT_FOUND: Words = Words("found exist unknown reference foreign");
pub const UNWANTED: Words =
    Words("extra unknown unexpected unrecognized forbidden permitted additional readonly cannot");
pub const LENGTHS: Words = Words("length character char long short size");
/// The kind of value that a message asks for.
pub const FORMAT_HINTS: [(&str, Words); 20] = [
    ("list", Words("list array sequence")),
    ("object", Words("object map dict dictionary")),
    ("integer", Words("integer int number numeric")),
    ("boolean", Words("boolean bool")),
    ("text", Words("string str")),
    ("alphanumeric", Words("alphanumeric letter word underscore lowercase")),
    ("email", Words("email")),
    ("url", Words("url uri")),
    ("uuid", Words("uuid guid")),
    ("datetime", Words("datetime timestamp instant 8601 3339")),
    ("date", Words("date")),
    ("duration", Words("duration")),
    ("base64", Words("base64")),
    ("ipv4", Words("ip ipv4")),
    ("hostname", Words("hostname domain")),
    ("cron", Words("cron")),
    ("timezone", Words("timezone")),
    ("colour", Words("color colour")),
    ("json", Words("json")),
    ("xml", Words("xml")),
];
/// A parameter that names the fields which an update sets.
pub const FIELD_MASKS: Words = Words("updatemask fieldmask");

// The kind of text that a field takes, by the last words of its name

pub const TEXT_KINDS: [(&str, Words); 19] = [
    ("email", Words("email emails mail email-address")),
    ("url", Words("url urls uri uris href website endpoint webhook callback addr")),
    ("hostname", Words("host hosts hostname domain server")),
    ("ipv4", Words("ip ipv4 ip-address")),
    ("uuid", Words("uuid guid")),
    ("password", Words("password")),
    ("phone", Words("phone phone-number")),
    ("first_name", Words("first-name")),
    ("last_name", Words("last-name")),
    ("name", Words("full-name display-name")),
    ("sentence", Words("description comment message summary")),
    ("words", Words("title")),
    ("company", Words("company")),
    ("city", Words("city")),
    ("country", Words("country")),
    ("street", Words("street")),
    ("zip", Words("zip postcode")),
    ("date", Words("date")),
    ("datetime", Words("at")),
];

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_whole_words_count_however_a_name_is_spelt() {
        for (name, occurs) in
            [("maxSeats", true), ("seat_count", true), ("X-Copies", true), ("capital", false), ("", false)]
        {
            assert_eq!(LIMITS.occur_in(name), occurs, "{name}");
        }
        assert!(LIMITS.has("cap") && !LIMITS.has("capa") && !LIMITS.has("limit max"));
    }
}
