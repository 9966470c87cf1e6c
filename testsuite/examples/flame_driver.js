// Uses a flame graph as a reader would, and prints what is on the screen after each step.
const shown = () => [...document.querySelectorAll('g > title')].map(title => title.parentNode)
  .filter(node => node.getBoundingClientRect().width > 0);
const nameOf = node => node.querySelector('title').textContent.split(' ')[0];
const boxOf = node => node.querySelector('rect');

function report() {
  const state = {matched: document.getElementById('matched').textContent, widths: {}, fills: {}};
  for (const node of shown()) {
    state.widths[nameOf(node)] = boxOf(node).getBoundingClientRect().width;
    state.fills[nameOf(node)] = getComputedStyle(boxOf(node)).fill;
  }
  dump(`STATE ${JSON.stringify(state)}\n`);
}

function clickOn(element) {
  const place = element.getBoundingClientRect();
  document.elementFromPoint(place.x + place.width / 2, place.y + place.height / 2)
    .dispatchEvent(new MouseEvent('click', {bubbles: true}));
}

window.addEventListener('load', () => {
  report();
  clickOn(boxOf(shown().find(node => nameOf(node) === 'parse')));
  report();
  window.dispatchEvent(new KeyboardEvent('keydown', {key: 'Escape'}));
  report();
  window.prompt = () => '^(read|parse)$';
  clickOn(document.getElementById('search'));
  report();
});
