// The root's type check does not install the shop's packages.
declare module '@scenetest/checks'
declare module '@scenetest/vite-plugin'
