// Texts enter the page only as text nodes, so no name from a trace can become markup.

const byId = id => document.getElementById(id);

// Children that are null, false or empty are left out.
function element(tag, properties, ...children)
{
    const made = Object.assign(document.createElement(tag), properties);
    made.append(...children.filter(Boolean));
    return made;
}

function link(text, action)
{
    return element('button', {className: 'link', onclick: action}, text);
}

const clamp = (value, least, most) => Math.max(least, Math.min(most, value));

// The first index for which `isPast` holds, given that it then holds for all later ones.
function firstIndex(length, isPast)
{
    let low = 0;
    while (low < length) {
        const middle = (low + length) >> 1;
        if (isPast(middle))
            length = middle;
        else
            low = middle + 1;
    }
    return low;
}
