// Uses reports as a reader would, and prints what it saw as JSON.
// Usage: node visit.cjs CHROMIUM SEARCH REPORT...

const { pathToFileURL } = require("node:url");
const { chromium } = require("playwright-core");

/** @typedef {import("playwright-core").Page} Page */

/** @param {Page} page */
async function readLastFinding(page) {
  await page.locator("#finding-list a").last().click();
  const shown = page.locator(".finding:visible");
  await shown.locator(".step summary").first().click();
  await shown.locator(".script .copy").click();
  await shown.locator(".script").getByText("Copied").waitFor();
  const script = await page.evaluate(() => navigator.clipboard.readText());
  await shown.locator(".replay .copy").click();
  await shown.locator(".replay").getByText("Copied").waitFor();
  return {
    script,
    id: await shown.getAttribute("id"),
    text: await shown.textContent(),
    steps: await shown.locator(".step").count(),
    response: await shown.locator(".response").last().textContent(),
    spec: (await shown.locator(".spec").allTextContents()).join(),
    copied: await page.evaluate(() => navigator.clipboard.readText()),
  };
}

/**
 * @param {Page} page
 * @param {string} search
 */
async function useGraph(page, search) {
  await page.locator(".finding:visible .show-route").click();
  const route = {
    lit: await page.locator(".state.lit").allTextContents(),
    labels: await page.locator(".link.lit text").allTextContents(),
    steps: await page.locator("#route-steps li").count(),
    failure: (await page.locator("#failure:visible").allTextContents()).join(),
    scale: Number((await page.locator("#world").getAttribute("transform"))?.match(/scale\((.*)\)/)?.[1]),
    address: new URL(page.url()).hash,
  };
  await page.locator(".about:visible button").first().focus();
  await page.keyboard.press("Escape");
  const focusAfterEscape = await page.evaluate(() => document.activeElement?.id);
  const scrolledByHeader = await page.evaluate(() => {
    const before = scrollY;
    document.getElementById("theme")?.focus();
    return scrollY - before;
  });
  await page.locator(".state.start").first().click();
  const details = await page.locator(".about:visible").textContent();
  const views = new Set();
  for (const key of ["0", "+", "ArrowLeft"]) {
    await page.keyboard.press(key);
    views.add(await page.locator("#world").getAttribute("transform"));
  }
  await page.locator("#search").fill(search);
  await page.keyboard.press("Enter");
  const found = (await page.locator(".about:visible").allTextContents()).join();
  return { ...route, focusAfterEscape, scrolledByHeader, details, views: views.size, found };
}

/**
 * Arrives by links to the last finding and to none, and then picks one on a phone.
 * @param {Page} page
 * @param {string} address
 */
async function followLinks(page, address) {
  const id = (await page.locator(".finding").last().getAttribute("id"))?.replace("finding-", "");
  const shown = page.locator(".finding:visible");
  const arrive = (/** @type {string} */ hash) => page.goto(`${address}#${hash}`).then(() => page.reload());
  await arrive(`${id}`);
  const bare = await shown.getAttribute("id");
  await arrive(`finding-${id}/graph`);
  const litOnArrival = (await page.locator(".state.lit").count()) > 0;
  await arrive("finding-0123456789ab");
  const unknown = [await shown.count(), await page.locator("#unknown-finding").isVisible()];
  await page.setViewportSize({ width: 390, height: 600 });
  await page.locator("#finding-list a").first().click();
  return { bare, litOnArrival, unknown, isPickedInSight: ((await shown.boundingBox())?.y ?? Infinity) < 300 };
}

/** @param {Page} page */
async function lawsFitAPhone(page) {
  await page.setViewportSize({ width: 390, height: 600 });
  const fits = (/** @type {Element[]} */ all) =>
    all.every((it) => it.scrollWidth <= it.clientWidth && it.scrollHeight <= it.clientHeight);
  return page.locator(".laws").evaluateAll(fits);
}

/** @param {Page} page */
async function switchTheme(page) {
  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const before = await background();
  await page.locator("#theme").press("Enter");
  return [before, await background()];
}

/**
 * @param {Page} page
 * @param {string} address
 * @param {string} search
 */
async function visit(page, address, search) {
  page.setDefaultTimeout(120_000);
  /** @type {string[]} */
  const complaints = [];
  page.on("console", (message) => complaints.push(`console: ${message.text()}`));
  page.on("pageerror", (error) => complaints.push(`error: ${error.message}`));
  page.on("request", (request) => request.url() === address || complaints.push(`request: ${request.url()}`));
  await page.goto(address);
  const findings = await page.locator("#finding-list a").count();
  return {
    verdict: await page.locator("h1").textContent(),
    subject: await page.locator("#subject").textContent(),
    text: await page.locator("main").textContent(),
    findings,
    finding: findings > 0 && (await readLastFinding(page)),
    graph: findings > 0 && (await useGraph(page, search)),
    backgrounds: await switchTheme(page),
    planted: await page.locator("img, #planted").count(),
    links: findings > 1 && (await followLinks(page, address)),
    lawsFitAPhone: await lawsFitAPhone(page),
    complaints,
  };
}

async function main() {
  const [executablePath, search, ...reports] = process.argv.slice(2);
  const args = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"];
  const browser = await chromium.launch({ executablePath, args: [...args, "--disable-gpu", "--no-first-run"] });
  try {
    const seen = [];
    for (const report of reports) {
      const page = await browser.newPage({ offline: true, permissions: ["clipboard-read", "clipboard-write"] });
      seen.push(await visit(page, pathToFileURL(report).href, search));
    }
    console.log(JSON.stringify(seen));
  } finally {
    await browser.close();
  }
}

main();
