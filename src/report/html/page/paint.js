// What all painters share.

const FONT = '12px system-ui, "Liberation Sans", sans-serif';
const pen = byId('canvas').getContext('2d');
const paintedColours = new Set(); // For the legend.

// Clears the canvas, and sizes it to the screen's own pixels.
function prepare(context, width, height)
{
    context.canvas.width = Math.round(width * devicePixelRatio);
    context.canvas.height = Math.round(height * devicePixelRatio);
    context.scale(devicePixelRatio, devicePixelRatio);
    context.font = FONT;
    context.textBaseline = 'middle';
}

// A canvas loses precision far outside itself.
const nearX = ns => clamp(xAt(ns), LABEL_WIDTH - 4, view.width + 4);

function fillTime(key, from, to, top, height, leastWidth = 0)
{
    if (to < view.from || from > view.to)
        return;
    const left = nearX(from);
    paintedColours.add(key);
    pen.fillStyle = colour(key);
    pen.fillRect(left, top, Math.max(nearX(to) - left, leastWidth), height);
}

function fillText(key, text, x, y, room = Infinity)
{
    let length = Math.min(text.length, Math.floor(room / 4));
    const cut = () => length < text.length ? text.slice(0, length) + '…' : text;
    for (let width; length > 0 && (width = pen.measureText(cut()).width) > room;)
        length = Math.min(length - 1, Math.floor(length * room / width));
    pen.fillStyle = colour(key);
    if (length >= Math.min(3, text.length))
        pen.fillText(cut(), x, y);
}

// Runs `paint` with all but these stretches of time masked.
function within(stretches, paint)
{
    if (!stretches.length)
        return;
    pen.save();
    pen.beginPath();
    for (const [from, to] of stretches)
        pen.rect(nearX(from), 0, nearX(to) - nearX(from), scroller.clientHeight);
    pen.clip();
    paint();
    pen.restore();
}
