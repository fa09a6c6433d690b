// `make view`, in a browser. The functions passed to page.evaluate() use the page's own globals.
import { execFileSync } from "node:child_process";
import { readFileSync, statSync, writeFileSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { expect, test } from "@playwright/test";

// Block 2 is left above a free block, and block 3 fits only after compaction has moved it.
const SLIDING_TRACE = "a 1 3000\na 2 3000\nt\nf 1\nt\na 3 4000\nt\nt\n";

const runMake = (...args) => execFileSync("make", ["-s", "-j2", ...args], {
  cwd: new URL("../..", import.meta.url), env: { ...process.env, MAKEFLAGS: "" }, stdio: "pipe",
});

function writeFile(content, name = "sample.trace") {
  writeFileSync(test.info().outputPath(name), content);
  return test.info().outputPath(name);
}

const waitUntilDrawn = (page) =>
  page.waitForFunction(() => document.body.dataset.fragment === location.hash);

const pagePaths = new Map(); // tests with equal arguments share a page

async function openView(page, trace, ...options) {
  const key = JSON.stringify([trace, options]);
  if (!pagePaths.has(key)) {
    pagePaths.set(key, test.info().outputPath("page.html"));
    runMake("view", `TRACE=${trace}`, `HTML=${pagePaths.get(key)}`, ...options);
  }
  const path = pagePaths.get(key);
  await page.goto(pathToFileURL(path).href);
  await waitUntilDrawn(page);
  return path;
}

async function movePointer(page, time, address, plotIndex = 0) {
  await page.mouse.move(...await page.evaluate(([time, address, plotIndex]) => {
    const plot = plots[plotIndex], { x, y } = plot.getOrigin();
    return [x + plot.getX(time), y + plot.getY(address)];
  }, [time, address, plotIndex]));
}

async function expectTooltip(page, position, pattern) {
  await movePointer(page, ...position);
  expect(await page.locator("#tooltip").innerText()).toMatch(pattern);
}

const getColors = (page, time, addresses) => page.evaluate(([time, addresses]) =>
  addresses.map((address) => {
    const plot = plots[0], x = MARGIN.left + plot.getX(time), y = MARGIN.top + plot.getY(address);
    const [red, , blue] = plot.context.getImageData(x, y, 1, 1).data;
    return blue > red + 40 ? "blue" : red > blue + 40 ? "orange" : "free";
  }), [time, addresses]);

test.afterEach(async ({ page }) => expect(await page.pageErrors()).toEqual([]));

test("blocks, free space and moves are drawn at their addresses", async ({ page }) => {
  await openView(page, writeFile(SLIDING_TRACE), "ALLOCATOR=reloc", "RAM=8K");
  const [low, high] = [2000, 5000];
  expect(await getColors(page, 2.5, [low, high])).toEqual(["blue", "blue"]);
  expect(await getColors(page, 3.5, [low, high])).toEqual(["free", "blue"]);
  expect(await getColors(page, 6.5, [low, high])).toEqual(["orange", "blue"]);
  await expectTooltip(page, [6.5, low], /Block 2: 3,000 bytes.*compaction.*line 2.*once/s);
  await expectTooltip(page, [3.5, low], /No block in these 3,/);
  await expectTooltip(page, [0.5, 1, 1], /used 3,0..\nfree 4,...\nlargest free 4,/);
  await expectTooltip(page, [5.5, 1, 2], /budget of 512\nother compaction moved 3,0/);
});

test("a failed request is listed with its reason", async ({ page }) => {
  await openView(page, writeFile(SLIDING_TRACE + "a 4 9000\n"), "ALLOCATOR=heap", "RAM=8K");
  expect(await page.locator("#failures tbody tr").allInnerTexts()).toEqual([
    expect.stringMatching(/^6\t2\t4,000\t4,\d+\t\d,\d+\tfragmented\tunknown site$/),
    expect.stringMatching(/^9\t4\t9,000\t.*\tfull\tunknown site$/),
  ]);
});

test("the replay of a recording has the firmware's addresses and moves", async ({ page }) => {
  const trace = test.info().outputPath("sample_app.trace"), map = writeFile("region objects 22K", "map.conf");
  runMake("trace", "APP=tools/tests/sample_app", `TRACE=${trace}`, `MAP=${map}`);
  await openView(page, trace);
  await expect(page.locator("#warnings")).toBeEmpty();
  const text = readFileSync(trace, "utf8");
  const stepBytes = Array.from(text.matchAll(/^c \d+ (\d+)/gm), (match) => Number(match[1]));
  expect(Math.max(...stepBytes)).toBeGreaterThan(0);
  expect(await page.evaluate(() => [...view.replay.frames.stepBytes])).toEqual(stepBytes);
  for (const name of ["library", "levels", "bullets"]) {
    await page.getByRole("button", { name, exact: true }).click();
    await page.waitForFunction((name) => view.replay.name === name, name);
    await waitUntilDrawn(page);
    const baseAddresses = await page.evaluate(() => {
      const { id, offset, state } = view.replay.placements;
      return [...new Set(id.map((address, i) => address - offset[i]).filter((_, i) => !state[i]))];
    });
    expect(baseAddresses).toHaveLength(1);
    expect(text).toContain(`${name} at=0x${baseAddresses[0].toString(16)} `);
  }
});

test("names from the firmware stay text, and nothing is fetched", async ({ page }) => {
  const name = "</script><img src=x onerror=document.title=1><!-- $data \\u0041 é", urls = [];
  const field = encodeURIComponent(name);
  const content = `allocator 0 heap ${field} bytes=1024\na 1 8 site=2\nsite 2 ${field} ${field} 7\n`;
  page.on("request", (request) => urls.push(request.url()));
  const path = await openView(page, writeFile(content, "<b>&amp;.trace"));
  await expect(page.locator("#tabs")).toHaveText(name);
  await expect(page.locator("#sites td.text")).toHaveText(`${name} (${name}:7)`);
  await expect(page).toHaveTitle("<b>&amp;.trace");
  await expect(page.locator("img, b")).toHaveCount(0);
  expect(urls).toEqual([pathToFileURL(path).href]);
});

test("lost events produce a warning", async ({ page }) => {
  await openView(page, writeFile("a 1 8\nlost 1234\nf 7\n"));
  await expect(page.locator("#warnings")).toContainText("lost 1,234 events");
});

test("the Doom trace makes a small page that zooms", async ({ page }) => {
  const path = await openView(page, "tests_qemu/traces/doom-1.trace.xz");
  expect(statSync(path).size).toBeLessThan(4 << 20);
  await movePointer(page, 20000, 1 << 20);
  await page.mouse.down();
  await movePointer(page, 30000, 2 << 20);
  await page.mouse.up();
  await waitUntilDrawn(page);
  const [times, addresses] = await page.evaluate(() => [view.times, view.addresses]);
  expect(Math.abs(times[0] - 20000)).toBeLessThanOrEqual(100);
  expect(Math.abs(addresses[1] - (2 << 20))).toBeLessThanOrEqual(10000);
  await page.getByRole("button", { name: "Show all" }).click();
  await waitUntilDrawn(page);
  expect(await page.evaluate(() => view.times)).toEqual([0, 80000]);
});

const readRows = (page, id) => page.locator(`#${id} tbody tr`).allInnerTexts();
const DOOM = "tests_qemu/traces/doom-1.trace.xz";
// Two sites. The blocks of "keep" separate the free space that those of "temporary" leave.
const FRAGMENTING_TRACE = "site 1 keep a.c 1\nsite 2 temporary b.c 2\nsite 3 large c.c 3\n" +
  "a 1 2500 site=2\na 2 600 site=1\nt\na 3 2500 site=2\na 4 700 site=1\nt\nf 1\nf 3\nt\na 5 4500 site=3\nt\n";

test("the Bytes plot gives a failed request's own values", async ({ page }) => {
  await openView(page, DOOM, "ALLOCATOR=reloc", "RAM=3000K");
  const rows = await readRows(page, "failures");
  expect(rows.length).toBeGreaterThan(1);
  for (const index of [0, rows.length - 1]) {
    const [line, , , free, largest] = rows[index].split("\t");
    await page.locator("#failures tbody tr").nth(index).click();
    await waitUntilDrawn(page);
    const time = await page.evaluate((index) => view.replay.failures.time[index], index);
    await page.locator("#usage").scrollIntoViewIfNeeded();
    await page.keyboard.press("Escape");
    await expectTooltip(page, [time + 0.5, 1 << 20, 1],
                        new RegExp(`line ${line}\\n.*\\nfree ${free}\\nlargest free ${largest}$`));
  }
});

test("the game opens on the failed requests of its run without compaction", async ({ page }) => {
  const path = test.info().outputPath("game.trace");
  runMake("trace", `TRACE=${path}`);
  await openView(page, path);
  const refusedLines = readFileSync(path, "utf8").split("\n")
    .flatMap((text, i) => (/^a - | to=-/.test(text) ? [(i + 1).toLocaleString("en-US")] : []));
  expect(refusedLines.length).toBeGreaterThan(0);
  expect((await readRows(page, "failures")).map((row) => row.split("\t")[0])).toEqual(refusedLines);
  await expect(page.locator("#warnings")).toBeEmpty();
  await expect(page.locator("#tabs")).toContainText("ships");
  await page.getByRole("button", { name: "heap", exact: true }).click();
  await expect(page.locator("#failuresSection")).toBeHidden();
});

test("a heap that was recorded with steps is also shown without compaction", async ({ page }) => {
  await openView(page, writeFile("allocator 0 reloc r bytes=8192\n" + SLIDING_TRACE.replace("f 1", "f 1\nc 8192 3008")));
  await expect(page.locator("#failuresSection")).toBeHidden();
  await page.getByRole("button", { name: "r without compaction" }).click();
  await expect(page.locator("#failures tbody tr")).toContainText("fragmented");
});

test("moved-bytes bars are not clipped, and the tooltip names the frame drawn", async ({ page }) => {
  await openView(page, DOOM);
  const { frame, x, top } = await page.evaluate(() => {
    const { frames } = view.replay, plot = plots[2];
    const totals = frames.stepBytes.map((bytes, i) => bytes + frames.onDemandBytes[i]);
    const frame = totals.indexOf(findMax(totals)), box = plot.element.getBoundingClientRect();
    return { frame, x: box.x + MARGIN.left + Math.floor(plot.getX(frames.time[frame] + 0.5)), top: plot.getY(totals[frame]) };
  });
  expect(top).toBeGreaterThan(0);
  await page.locator("#moves").hover();
  await page.mouse.move(x, (await page.locator("#moves").boundingBox()).y + 60);
  await expect(page.locator("#tooltip")).toContainText(`Frame ${frame.toLocaleString("en-US")}\n`);
});

test("a request that a stack does not support has that reason", async ({ page }) => {
  await openView(page, writeFile("a 1 8\na 2 8\nf 1\nr 2 16\n"), "ALLOCATOR=stack", "RAM=1K");
  expect(await readRows(page, "failures")).toEqual(Array(2).fill(expect.stringContaining("not supported")));
});

test("tables group blocks by site, sort, and explain a failure", async ({ page }) => {
  await page.setViewportSize({ width: 320, height: 600 });
  await openView(page, writeFile(FRAGMENTING_TRACE), "ALLOCATOR=heap", "RAM=8K");
  expect(await page.evaluate(() => document.documentElement.scrollWidth)).toBeLessThanOrEqual(320);
  expect(await readRows(page, "live")).toEqual(["1,300\t2\tkeep (a.c:1)"]);
  await page.locator("#liveEvent").fill("1");
  expect(await readRows(page, "live")).toEqual(["2,500\t1\ttemporary (b.c:2)", "600\t1\tkeep (a.c:1)"]);
  await page.locator("#growthFrom").fill("1");
  expect(await readRows(page, "growth")).toEqual(["700\t1\tkeep (a.c:1)", "-2,500\t-1\ttemporary (b.c:2)"]);
  await page.getByRole("button", { name: "Mean lifetime" }).click();
  expect((await readRows(page, "sites"))[0]).toBe("1,300\t2\t1,300\t3.5\tkeep (a.c:1)");
  await page.locator("#failures tbody tr").click();
  await expect(page.locator("#details")).toContainText(/4,500 bytes for large.*600 bytes at .*keep/s);
  await expect(page.locator("#details")).toBeInViewport({ ratio: 1 });
  await expect(page.locator("#map")).toBeInViewport();
});

test("the keyboard leaves the failure rows and operates the plots", async ({ page }) => {
  await openView(page, writeFile(SLIDING_TRACE + "a 4 9000\n"), "ALLOCATOR=heap", "RAM=8K");
  const rows = page.locator("#failures tbody tr");
  await rows.first().focus();
  await page.keyboard.press("Tab");
  await expect(page.locator("#liveEvent")).toBeFocused();
  await rows.first().press("ArrowDown");
  await expect(rows.last()).toBeFocused();
  await page.locator("#map").press("Enter");
  await expect(page.locator("#details")).toContainText("Block 2: 3,000 bytes");
  await page.keyboard.press("+");
  await waitUntilDrawn(page);
  expect(await page.evaluate(() => view.times)).toEqual([3, 6]);
  await page.keyboard.press("Escape");
  await expect(page.locator("#details")).toBeHidden();
});

test.describe(() => {
  test.use({ hasTouch: true });
  test("a tap keeps the details of a resized block open, under its new ID", async ({ page }) => {
    await openView(page, writeFile("allocator 0 heap h bytes=4096\na 0x10 8\nr 0x10 3000 to=0x80\nt\n"));
    const { width, height } = await page.locator("#map").boundingBox();
    await page.locator("#map").tap({ position: { x: width * 0.8, y: height / 2 } });
    await page.locator("h1").tap();
    await expect(page.locator("#details")).toContainText("Block 0x80: 3,000 bytes");
  });
});

test("zoomed axes have distinct labels in one unit, and the zoom survives a switch", async ({ page }) => {
  const path = await openView(page, DOOM);
  const getUnits = () => page.evaluate(() => [...new Set(plots[0].listByteTicks().map(([, label]) => label.split(" ")[1]))]);
  expect(await getUnits()).toEqual(["MiB"]);
  await page.goto(`${pathToFileURL(path).href}#allocator=0&events=100-150`);
  await waitUntilDrawn(page);
  const labels = await page.evaluate(() => plots[0].timeLabels);
  expect(new Set(labels).size).toBe(labels.length);
  await page.getByRole("button", { name: "heap", exact: true }).click();
  await page.waitForFunction(() => view.number === 1);
  expect(await page.evaluate(() => view.times)).toEqual([100, 150]);
});
