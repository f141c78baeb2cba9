export default { testMatch: ['<rootDir>/*.jest.cjs'], transform: {}, testTimeout: 120_000 };
