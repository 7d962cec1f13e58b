arrangeRows();
byId('spacer').style.height = `${rowsHeight() + ROW_PADDING}px`;
showSummary();
showTables();
listenToCanvas(pen.canvas);
listenToMap(byId('map'));
listenToControls();
scroller.onscroll = repaint;
new ResizeObserver(repaint).observe(scroller);
matchMedia('(prefers-color-scheme: dark)').onchange = () => {
    resolvedColours.clear();
    repaint();
};
showWork();
