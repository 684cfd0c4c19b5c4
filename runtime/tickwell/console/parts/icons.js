// SVG icons, drawn as lines on a 20 by 20 grid.

const RING = "M10 3a7 7 0 1 0 0 14a7 7 0 1 0 0-14z";
const PATHS = {
  today: "M10 6.5a3.5 3.5 0 1 0 0 7a3.5 3.5 0 1 0 0-7zM10 2v1.5M10 16.5V18M2 10h1.5M16.5 10H18M4.3 4.3l1.1 1.1M14.6 14.6l1.1 1.1M4.3 15.7l1.1-1.1M14.6 5.4l1.1-1.1",
  triggers: "M11 2.5 4.5 11H9.5l-.5 6.5L15.5 9H10.5z",
  inbox: "M3 11l2-7h10l2 7v5H3zM3 11h4l1 2h4l1-2h4",
  runs: "M3 5h7M6.5 10h7M10 15h7",
  programs: "M7 6l-4 4 4 4M13 6l4 4-4 4",
  settings: "M3 6.5h7M14 6.5h3M3 13.5h3M10 13.5h7M12 4.5a2 2 0 1 0 0 4a2 2 0 1 0 0-4zM8 11.5a2 2 0 1 0 0 4a2 2 0 1 0 0-4z",
  bell: "M4.5 14h11L14 11.5V8a4 4 0 0 0-8 0v3.5zM8.5 16.5h3",
  check: `${RING}M7 10.2l2.2 2.2L13 8`,
  alert: "M10 3l7.5 13.5h-15zM10 8.5v3.3M10 14.2v.1",
  clock: `${RING}M10 6.5V10l2.5 1.5`,
  pause: "M7.5 5v10M12.5 5v10",
  play: "M6.5 4.5v11L15.5 10z",
  dash: `${RING}M7 10h6`,
  cross: "M5.5 5.5l9 9M14.5 5.5l-9 9",
  person: "M10 3.5a3 3 0 1 0 0 6a3 3 0 1 0 0-6zM4 16.5a6 4.5 0 0 1 12 0",
  waves: "M10 9.5v1M6.8 6.5a5 5 0 0 0 0 7M13.2 6.5a5 5 0 0 1 0 7M4.2 4a8.5 8.5 0 0 0 0 12M15.8 4a8.5 8.5 0 0 1 0 12",
};

export function icon(name) {
  const make = (tag) => document.createElementNS("http://www.w3.org/2000/svg", tag);
  const svg = make("svg");
  svg.setAttribute("class", "icon");
  svg.setAttribute("viewBox", "0 0 20 20");
  svg.setAttribute("aria-hidden", "true");
  svg.appendChild(make("path")).setAttribute("d", PATHS[name]);
  return svg;
}
