// Every page works without this script. It adds live status, search as you type,
// and a graph that can be dragged and zoomed.

const element = (id) => document.getElementById(id);
const newest = new Map();

// borrow replaces elements with those of the same ids in another page of the agent's.
async function borrow(address, ...ids) {
  const request = Symbol();
  newest.set(ids[0], request);
  const response = await fetch(new URL(address, location.origin + location.pathname));
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  if (newest.get(ids[0]) !== request) return;
  for (const id of ids) {
    const fresh = page.getElementById(id);
    if (fresh) element(id).replaceWith(fresh);
  }
}

async function refreshStatus() {
  // A refresh would undo the selection of somebody who is copying an error.
  if (!document.hidden && getSelection().isCollapsed) {
    await borrow("status", "live", "word").catch(() =>
      Object.assign(element("word"), { className: "pill bad", textContent: "no answer" }),
    );
  }
  setTimeout(refreshStatus, 2000);
}

function searchAsYouType(input) {
  input.addEventListener("input", () => {
    const address = "?" + new URLSearchParams({ q: input.value });
    history.replaceState(null, "", address);
    borrow(address, "results");
  });
}

function makeMovable(svg) {
  const { width, height } = svg.viewBox.baseVal;
  // The view is the point of the drawing that is in the middle, and the scale.
  let view;
  const show = (next = view) => {
    view = next;
    const [w, h] = [svg.clientWidth / view.scale, svg.clientHeight / view.scale];
    svg.setAttribute("viewBox", `${view.x - w / 2} ${view.y - h / 2} ${w} ${h}`);
  };
  const fitted = () => ({
    x: width / 2,
    y: height / 2,
    scale: Math.min(1.15, svg.clientWidth / width, svg.clientHeight / height),
  });
  const zoom = (factor, x = 0, y = 0) => {
    const scale = Math.min(3, Math.max(fitted().scale / 2, view.scale * factor));
    const shift = 1 / view.scale - 1 / scale;
    show({ x: view.x + x * shift, y: view.y + y * shift, scale });
  };

  const readable = 0.6;
  show(fitted());
  if (view.scale < readable) {
    const node = svg.querySelector(".chosen") ?? svg.querySelector(".middle");
    const { e, f } = node.transform.baseVal[0].matrix;
    const box = node.getBBox();
    show({ x: e + box.width / 2, y: f + box.height / 2, scale: 0.8 });
  }
  addEventListener("resize", () => show());
  for (const button of document.querySelectorAll("[data-zoom]")) {
    button.onclick = () => (button.dataset.zoom === "fit" ? show(fitted()) : zoom(+button.dataset.zoom));
  }
  svg.addEventListener("wheel", (event) => {
    event.preventDefault();
    const box = svg.getBoundingClientRect();
    zoom(Math.exp(-event.deltaY / 500), event.clientX - box.x - box.width / 2, event.clientY - box.y - box.height / 2);
  }, { passive: false });

  let dragged = 0;
  svg.addEventListener("pointerdown", () => (dragged = 0));
  svg.addEventListener("dragstart", (event) => event.preventDefault());
  svg.addEventListener("click", (event) => event.detail > 0 && dragged > 4 && event.preventDefault());
  svg.addEventListener("pointermove", ({ buttons, movementX, movementY }) => {
    if (buttons !== 1) return;
    dragged += Math.hypot(movementX, movementY);
    show({ ...view, x: view.x - movementX / view.scale, y: view.y - movementY / view.scale });
  });
}

if (element("live")) setTimeout(refreshStatus, 2000);
if (element("headline")?.dataset.from) borrow(element("headline").dataset.from, "headline");
if (element("results")) searchAsYouType(document.querySelector("input[name=q]"));
if (element("graph")) makeMovable(element("graph"));
