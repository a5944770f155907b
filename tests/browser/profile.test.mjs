// Uses the profile in $PAGE as a reader would. It is of `patterns markup 5` on 4 ranks; dunlin-cli's test makes it.

import assert from "node:assert/strict";
import { execFileSync } from "node:child_process";
import { after, test } from "node:test";
import { pathToFileURL } from "node:url";
import { chromium } from "playwright-core";

const executablePath = process.env.CHROMIUM ?? execFileSync("which", ["chromium"], { encoding: "utf8" }).trim();
const browser = await chromium.launch({ executablePath, args: ["--disable-gpu", "--disable-quic"] });
after(() => browser.close());

const page = await browser.newPage({ viewport: { width: 1280, height: 2000 }, offline: true });
const address = pathToFileURL(process.env.PAGE).href;
const troubles = [];
page.on("pageerror", (error) => troubles.push(error.message));
page.on("console", (message) => message.type() === "error" && troubles.push(message.text()));
page.on("dialog", (dialog) => troubles.push(`a dialog says ${dialog.message()}`) && dialog.dismiss());
page.on("request", (request) => request.url() === address || troubles.push(`it asks for ${request.url()}`));
await page.goto(address);

const painted = () => page.evaluate(() => new Promise((done) => requestAnimationFrame(() => requestAnimationFrame(done))));
const inView = async () => (await painted(), (await page.textContent("#view")).split(" in view")[0]);
const picture = async () => (await painted(), page.locator("#tracks").evaluate((canvas) => canvas.toDataURL()));

// What part of a canvas has one of the page's colours.
function coverage(selector, colour) {
  return page.locator(selector).evaluate((canvas, colour) => {
    const context = canvas.getContext("2d");
    const pixels = new Uint32Array(context.getImageData(0, 0, canvas.width, canvas.height).data.buffer);
    const wanted = getComputedStyle(canvas).getPropertyValue(`--${colour}`).slice(1);
    const [word] = new Uint32Array(Uint8Array.fromHex(`${wanted}ff`).buffer);
    return pixels.filter((pixel) => pixel === word).length / pixels.length;
  }, colour);
}

async function pointAt(selector, across, down) {
  const { x, y, width, height } = await page.locator(selector).boundingBox();
  await page.mouse.move(x + across * width, y + down * height);
}

test("names from the program are text", async () => {
  assert.match(await page.textContent("h1"), /<\/script><script>alert\(2\)<\/script><!--$/);
  assert.match(await page.textContent("#by-line"), /<img src=x onerror=alert\(1\)>/);
  assert.equal(await page.locator("img").count(), 0);
});

test("every chart is drawn", async () => {
  await painted();
  for (const [selector, colour] of [
    ["#tracks", "late_senders"],
    ["#tracks", "collective_waits"],
    ["#overview", "late_senders"],
    ["#balance", "computing"],
    ["#matrix", "accent"],
    ["#sizes", "messages"],
  ]) {
    assert.ok((await coverage(selector, colour)) > 0.01, `${selector} lacks ${colour}`);
  }
  assert.match(await page.textContent("#advice"), /Rank 1 holds the others up/);
});

test("the timeline zooms and moves", async () => {
  const whole = await inView();
  await pointAt("#tracks", 0.5, 0.5);
  await page.mouse.wheel(0, -400);
  await page.waitForFunction((whole) => !document.querySelector("#view").textContent.startsWith(whole), whole);
  const [closer, before] = [await inView(), await picture()];
  await page.mouse.down();
  await pointAt("#tracks", 0.7, 0.5);
  await page.mouse.up();
  assert.equal(await inView(), closer);
  assert.notEqual(await picture(), before);
  await page.keyboard.press("+");
  assert.notEqual(await inView(), closer);
  await page.click("#zoom-all");
  assert.equal(await inView(), whole);
});

test("arrows can be turned off", async () => {
  const withArrows = await picture();
  await page.uncheck("#arrows");
  assert.notEqual(await picture(), withArrows);
});

test("a line leads to its longest call, which the pointer explains", async () => {
  await page.locator("#by-line tr.link", { hasText: "MPI_Recv" }).first().click();
  await painted();
  assert.match(await page.textContent("#focus"), /^MPI_Recv at patterns\.c:\d+/);
  await page.click("#zoom-all");
  const tips = [];
  for (const across of [0.3, 0.4, 0.5]) {
    await pointAt("#tracks", across, 0.625);
    tips.push(await page.textContent("#tip"));
  }
  assert.match(tips.join(), /MPI_Recv at patterns\.c:\d+Rank 2 on .*Waited .* for rank 1/);
});

test("tables sort", async () => {
  await page.locator("#by-call th", { hasText: /^Call$/ }).click();
  assert.equal(await page.locator("#by-call td").first().textContent(), "MPI_Barrier");
});

test("it fits a phone, in the dark", async () => {
  await page.setViewportSize({ width: 390, height: 800 });
  await page.emulateMedia({ colorScheme: "dark" });
  await painted();
  assert.equal(await page.evaluate(() => document.documentElement.scrollWidth), 390);
  assert.ok((await coverage("#balance", "computing")) > 0.01);
});

test("nothing went wrong or was fetched", () => assert.deepEqual(troubles, []));
