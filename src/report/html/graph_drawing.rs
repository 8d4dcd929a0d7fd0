//! The state graph as boxes and curves, with what a click on a box tells.

use indexmap::{IndexMap, IndexSet};
use serde::Serialize;

use super::layout;
use crate::graph::{Graph, NodeId, Queries};
use crate::report::data::ReportData;
use crate::report::subgraph::{Excerpt, SLOW_US, Standing, standings};
use crate::trace::Outcome;

const MOST_STATES: usize = 200;
const MOST_EDGES: usize = 600;
/// Of the steps from the start to a state.
const MOST_STEPS_NAMED: usize = 20;

const COLUMN_WIDTH: i32 = 230;
const ROW_HEIGHT: f64 = 32.0;
const BOX_WIDTH: i32 = 84;
const BOX_HEIGHT: i32 = 24;

#[derive(Serialize)]
pub struct Drawing<'a> {
    states: Vec<State<'a>>,
    links: Vec<Link>,
    cut: Option<String>,
    box_size: (i32, i32),
    #[serde(skip)]
    nodes: IndexSet<NodeId>,
}

#[derive(Serialize)]
struct State<'a> {
    signature: String,
    text: &'a str,
    standing: &'static str,
    centre: (i32, i32),
    depth: Option<u32>,
    visits: u64,
    /// The first steps of a shortest route to it.
    route: Vec<String>,
    /// The transitions from it in the whole graph.
    tried: usize,
    refused: usize,
}

/// All that is drawn from one state to another.
#[derive(Serialize)]
struct Link {
    from: usize,
    to: usize,
    curve: String,
    /// It leads one column further.
    is_onward: bool,
    /// Empty where only a shrunk reproducer went this way.
    moves: Vec<Move>,
}

#[derive(Serialize)]
struct Move {
    step: String,
    status: u16,
    count: u64,
    slowest_ms: f64,
    has_failed: bool,
    is_slow: bool,
}

impl<'a> Drawing<'a> {
    pub fn new(data: &'a ReportData, queries: &Queries) -> Self {
        let graph = &data.graph;
        let Excerpt { nodes, edges, cut } = Excerpt::new(data, queries, MOST_STATES, MOST_EDGES);
        let ends = |from: NodeId, to: NodeId| nodes.get_index_of(&from).zip(nodes.get_index_of(&to));
        let mut moves = IndexMap::<_, Vec<Move>>::new();
        for index in edges {
            let edge = queries.edge(index);
            if let Some(ends) = ends(edge.from, edge.to) {
                moves.entry(ends).or_default().push(Move::new(graph, queries, index));
            }
        }
        let legs = data.entries.iter().flat_map(|entry| entry.route.windows(2));
        for leg in legs.filter_map(|leg| ends(leg[0], leg[1])).take(MOST_EDGES) {
            moves.entry(leg).or_default();
        }
        let starts = Vec::from_iter(graph.roots.iter().filter_map(|root| nodes.get_index_of(root)));
        let cells = layout::cells(nodes.len(), &starts, &Vec::from_iter(moves.keys().copied()));
        let centre = |place: usize| (cells[place].column as i32 * COLUMN_WIDTH, (cells[place].row * ROW_HEIGHT) as i32);
        let (standings, depths) = (standings(data, queries), queries.depths());
        let state = |(place, &node): (usize, &NodeId)| {
            let (route, outgoing) = (queries.route_to(node).unwrap_or_default(), queries.outgoing(node));
            State {
                signature: graph.signature(node),
                text: &graph.nodes[node as usize].text,
                standing: class_of(standings[node as usize]),
                centre: centre(place),
                depth: depths[node as usize],
                visits: graph.nodes[node as usize].visits,
                route: route.iter().take(MOST_STEPS_NAMED).map(|index| step_text(graph, queries, *index)).collect(),
                tried: outgoing.len(),
                refused: outgoing.iter().filter(|index| queries.edge(**index).outcome == Outcome::Refused).count(),
            }
        };
        let link = |((from, to), moves): ((usize, usize), _)| {
            let is_onward = cells[to].column > cells[from].column;
            Link { from, to, curve: curve(centre(from), centre(to)), is_onward, moves }
        };
        let (states, links) = (nodes.iter().enumerate().map(state).collect(), moves.into_iter().map(link).collect());
        Self { states, links, cut, box_size: (BOX_WIDTH, BOX_HEIGHT), nodes }
    }

    /// The number by which the page knows a state, if it is drawn.
    pub fn place_of(&self, node: NodeId) -> Option<usize> {
        self.nodes.get_index_of(&node)
    }
}

impl Move {
    fn new(graph: &Graph, queries: &Queries, index: usize) -> Self {
        let traffic = graph.edges[index];
        Self {
            step: step_text(graph, queries, index),
            status: traffic.status,
            count: traffic.count,
            slowest_ms: f64::from(traffic.slowest_us) / 1000.0,
            has_failed: queries.edge(index).outcome == Outcome::Unknown,
            is_slow: traffic.slowest_us > SLOW_US,
        }
    }
}

fn step_text(graph: &Graph, queries: &Queries, index: usize) -> String {
    graph.label_at(queries.edge(index).label).step().to_string()
}

fn class_of(standing: Standing) -> &'static str {
    match standing {
        Standing::Start => "start",
        Standing::Error => "error",
        Standing::Terminal => "terminal",
        Standing::Normal => "normal",
    }
}

/// An SVG path between the boxes with these centres.
fn curve((x1, y1): (i32, i32), (x2, y2): (i32, i32)) -> String {
    let (side, bend) = (BOX_WIDTH / 2, (COLUMN_WIDTH - BOX_WIDTH) / 2);
    // A curve that leads back keeps below the middle, so that it does not hide one that leads on.
    let low = BOX_HEIGHT / 4;
    let points = if x1 < x2 {
        [(x1 + side, y1), (x1 + side + bend, y1), (x2 - side - bend, y2), (x2 - side, y2)]
    } else if x1 > x2 {
        [
            (x1 - side, y1 + low),
            (x1 - side - bend, y1 + 3 * low),
            (x2 + side + bend, y2 + 3 * low),
            (x2 + side, y2 + low),
        ]
    } else if y1 == y2 {
        [(x1 + side, y1 - low), (x1 + side + 34, y1 - 4 * low), (x1 + side + 34, y1 + 4 * low), (x1 + side, y1 + low)]
    } else {
        [(x1 + side, y1), (x1 + side + bend, y1), (x2 + side + bend, y2), (x2 + side, y2)]
    };
    let [start, first, second, end] = points.map(|(x, y)| format!("{x},{y}"));
    format!("M{start}C{first} {second} {end}")
}
